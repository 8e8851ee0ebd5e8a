"""Lint results, one output format to a file, and the explanations of rules."""
