"""The operator's rules: what a call may touch, whom it may write to, and how much it may carry.

`outbound` lists the rules for a call. Each takes a `ToolCall` and returns drafts of findings, which the
engine waives, scrubs and gives an action. `injection` is the rule for what the agent is about to see. No rule
knows of a secret, and none reads a clock, a file or a socket.
"""
