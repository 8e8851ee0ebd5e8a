"""The running firewall: the only layer that enforces."""
