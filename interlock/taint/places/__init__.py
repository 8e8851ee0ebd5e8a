"""Secrets known by where they stand. Each module maps its keywords to its readers."""
