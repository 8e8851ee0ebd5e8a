"""A replay's results as text, JSON or one HTML page. Each is written as a stream."""
