"""Recorded sessions: writing, sealing, finding and reading them.

`recorder` writes a trace, and `inputs` leads from a user's paths to the sessions in them. `capture` reads and
writes packet captures, and `importers` converts other programs' logs. It touches files, and judges nothing.
"""
