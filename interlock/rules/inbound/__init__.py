"""The rules for what the agent is about to see."""
