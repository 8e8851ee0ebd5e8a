"""Masks: dotenv and credential files, shown inside an enclosure with stand-ins for their keys.

A mask is a copy in memory, mounted over the real file. What is written to it is saved to the real file with
the keys put back. Start at `masks.Masks`, which finds the files and follows them. `file` keeps one mask and
its file in step, by `merge` and `rewrite`. `keys` decides which key goes back where, by `names` and the
`ledger`. A mount can be neither renamed nor removed, so `renames` does that for the programs inside.
`search` has the other paths to a file, what git tracks, and the watch on folders.
"""
