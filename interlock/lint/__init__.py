"""Find faults in a policy."""
