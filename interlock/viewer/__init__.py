"""The audit log as a page: served live on loopback, or written to one file.

`reader` follows the log, `entries` turns its records into rows, and `server` streams them to the
script in assets/. It never writes to the log.
"""
