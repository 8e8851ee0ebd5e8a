"""Other programs' logs of an agent's tool calls, as sessions."""
