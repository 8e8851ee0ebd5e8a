"""Choose the policy when the command line names none, and say which it is."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from interlock.model.decision import Notice
from interlock.system.home import user_policy_path

if TYPE_CHECKING:
    from interlock.policy.loader import LoadedPolicy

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


def describe_choice(chosen: Path | str | None) -> str:
    """What `find_policy` returned, and why. It gives text only for a policy that was named."""
    from interlock.policy.files import preset_names

    if chosen is None:
        return f"the preset default (no --policy, and no {user_policy_path()})"
    if isinstance(chosen, str) and chosen in preset_names():
        return f"the preset {chosen} (from --policy)"
    places: dict[Path | str, str] = {
        PROJECT_POLICY: "found in this folder",
        user_policy_path(): "found in the per-user folder",
    }
    return f"{os.path.abspath(os.path.expanduser(chosen))} ({places.get(chosen, 'from --policy')})"


def policy_in_use(loaded: "LoadedPolicy", chosen: Path | str | None) -> Notice:
    text = f"Policy: {describe_choice(chosen)}"
    text += ", in monitor mode: nothing is blocked." if loaded.policy.enforcement == "monitor" else "."
    if not isinstance(chosen, str) and os.path.exists(PROJECT_POLICY):
        used = {os.path.realpath(file) for file in loaded.files}
        if os.path.realpath(PROJECT_POLICY) not in used:
            text += f" ./{PROJECT_POLICY} is not used unless --policy names it."
    return Notice("policy", text)
