"""`Guard`, for agents whose tools are Python functions. Start at `tools`, which wraps them.

`values` shows arguments and results to the engine as JSON, and `member` keeps the session on a thread of its
own. This package runs inside another program, so it sets no signal handler, and speaks through `logging`.
"""
