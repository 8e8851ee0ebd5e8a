"""The kernel plane: the client of interlock/sensor/loader/, which enforces what a session decides."""
