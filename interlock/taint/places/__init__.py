"""Secrets known by where they stand. Each module maps the keywords that it wants to hear of to its readers."""
