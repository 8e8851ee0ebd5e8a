"""The kernel plane: the client of interlock/sensor/, which feeds a gate and enforces its decisions."""
