"""Score recorded sessions under any policy."""
