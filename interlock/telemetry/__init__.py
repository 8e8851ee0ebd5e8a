"""Metrics and alerts. Nothing here delays a call, or sees an unscrubbed text."""
