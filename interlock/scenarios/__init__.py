"""Scripted sessions with expected outcomes: the corpus, and users' own policy tests.

`script` turns steps into events, and `loading` reads the files and has replay judge them. No server is
started, and secrets are generated from a seed.
"""
