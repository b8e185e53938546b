"""`env.kind: logs`: learning from a table of past decisions, and estimating what the policy is worth."""
