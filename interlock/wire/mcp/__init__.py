"""The Model Context Protocol as state machines, with no I/O."""
