"""The one judge for live traffic, replay and tests. It does no I/O."""
