"""Load, merge and validate policies."""
