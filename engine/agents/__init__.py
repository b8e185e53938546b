"""The agents that the loop drives. Each joins an algorithm to one kind of experience."""
