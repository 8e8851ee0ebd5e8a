"""The engine: events in, decisions out. It reads no clock, file or socket, so a replay decides the same.

To follow a call, start at `Engine.feed` in engine.py. call.py has the one path by which a call is judged, and
audience.py the table of wanted flows. outgoing.py takes an MCP message or a hook's command along that path,
sockets/send.py a send that the sensor saw, and gateway/judge.py what an enclosure's gateway holds.
findings.py waives and scrubs what is found, and gives it an action.
Results go through incoming.py, which learns their secrets. All that is remembered hangs from state.py.
"""
