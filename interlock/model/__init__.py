"""The types that all other packages share: events, decisions, secrets and the policy.

They are plain frozen records, and their module names are public. Nothing here does any input or output.
"""
