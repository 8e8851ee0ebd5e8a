"""Whether a secret's bytes moved."""
