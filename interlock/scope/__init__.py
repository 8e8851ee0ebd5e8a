"""Taint that processes share, and that outlives them.

Every member of a scope keeps its own engine. `journal` turns what that engine learns into sealed records, and
other members' records into one event. `store` keeps the records, and `members` knows who is running.
`place` finds a scope's folder and sockets, and `control` lists, stops and forgets scopes. This package
touches only a scope's folder and the key that seals it, and judges nothing.
"""
