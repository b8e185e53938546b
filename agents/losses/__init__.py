"""The auxiliary losses, which `agent.losses` adds to the head's own loss."""
