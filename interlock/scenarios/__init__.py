"""Scripted sessions with expected outcomes: the corpus, and users' own policy tests."""
