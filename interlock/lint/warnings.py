"""The findings that do not stop a policy from being used."""

from interlock.policy.loader import LoadedPolicy


def policy_warnings(loaded: LoadedPolicy) -> list[str]:
    if all(source.preset for source in loaded.documents):
        return []
    from interlock.lint.linter import diagnose

    return [f"{item.place}: {item.message} {item.fix} [{item.rule}]" for item in diagnose(loaded)]
