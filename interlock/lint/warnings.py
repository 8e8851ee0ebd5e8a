"""The findings that do not stop a policy from being used."""

from interlock.policy.loader import LoadedPolicy


def policy_warnings(loaded: LoadedPolicy) -> list[str]:
    return []
