"""Frozen events, decisions and policy, shared by every layer."""
