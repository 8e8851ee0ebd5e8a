"""Where an engine meets the world. Every way in judges through a `Session`, so start at `session`.

`runtime` holds what a process's sessions share. The engine reads nothing itself, so the rest gather facts for
its events: `facts` (links and Interlock's own files), `attachments` and `pushes` (what a call sends by
reference), `credentials` (secrets that lie on this machine) and `classifier` (a local model's answer).
`servers` settles which servers to run, and `refusal` words what the agent is told. This package may touch
files, the clock and the event loop. It forwards nothing: its callers carry out the decisions.
"""
