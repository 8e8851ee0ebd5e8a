"""Choose the policy when the command line names none."""

from pathlib import Path

from interlock.system.home import user_policy_path

PROJECT_POLICY = Path("interlock.yaml")


def find_policy(explicit: str | None, *, use_cwd: bool) -> Path | str | None:
    """What to hand to `load_policy`.

    A command that starts programs passes `use_cwd=False`: a cloned repository must not choose them.
    """
    if explicit is not None:
        return explicit
    candidates = [PROJECT_POLICY, user_policy_path()] if use_cwd else [user_policy_path()]
    # A dangling link is chosen too, and then refused, rather than silently giving way to a weaker policy.
    return next((path for path in candidates if path.exists() or path.is_symlink()), None)
