"""The hash-chained record of what Interlock decided."""
