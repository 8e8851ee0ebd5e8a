"""Read and write recorded sessions."""
