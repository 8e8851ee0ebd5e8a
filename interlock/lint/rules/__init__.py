"""The checks beyond validity, one to a file. Each file defines RULE."""
