"""The machine: bundled data, the per-user folder and text files."""
