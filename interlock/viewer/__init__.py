"""The audit log as a page: served live on loopback, or written to one file."""
