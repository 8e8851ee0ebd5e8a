"""The kernel plane: the client of interlock/sensor/loader/, which feeds a gate and enforces its decisions."""
