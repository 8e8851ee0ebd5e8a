"""Taint that processes share, and that outlives them.

Every member of a scope keeps its own engine. `journal` turns what that engine learns into sealed records, and
other members' records into one event. `store` keeps the records, and `members` knows who is running.
Between machines, `fleet` keeps the records, in the Redis or Valkey server that `remote` talks to. `place`
finds a scope's folder and sockets, and `control` lists, stops and forgets scopes. This package touches only
a scope's folder, its store and the key that seals them, and judges nothing.
"""
