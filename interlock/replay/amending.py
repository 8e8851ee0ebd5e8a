"""Make changes in a policy's own file, for `interlock allow`. The result is loaded and checked first."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock.clients.document import read_file
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.values import Json
from interlock.policy.editing import PolicyEditor
from interlock.policy.layers import Layers, preset_names
from interlock.policy.loader import LoadedPolicy, load_policy, valid_part
from interlock.policy.tree import PolicyError, PolicySource, Span
from interlock.replay.changes import Change, applied, as_fragment, inline, merged
from interlock.rules.findings import fix_yaml, read_fix
from interlock.rules.limits import limit_document
from interlock.system.home import amended_preset_path, user_policy_path

_OWN = (
    "# Your own policy. `interlock allow` adds to it, and `interlock lint` checks your edits.\nversion: 1\n"
)
_OVER_A_PRESET = (
    "# `run`, `exec` and `hook` read this in place of `--policy {0}`.\nversion: 1\nextends: [{0}]\n"
)


class Amendment(Struct, frozen=True):
    path: Path
    before: bytes | None
    after: bytes
    changes: list[Change]
    """Those that the policy lacked."""
    fragment: str


def amendment(policy_file: str, changes: Sequence[Change], comment: str) -> Amendment:
    """`policy_file` is as an audit record gives it."""
    path, text = Path(policy_file or user_policy_path()), _OWN
    if policy_file in preset_names():
        path, text = amended_preset_path(policy_file), _OVER_A_PRESET.format(policy_file)
    before = read_file(path)
    if before is None and path == Path(policy_file) != user_policy_path():
        raise InterlockError(f"The policy that refused it, {path}, is gone.", "Name another with --policy.")
    encoding = json.detect_encoding(before or b"")
    loaded = _load(path, text) if before is None else load_policy(path)
    text = text if before is None else before.decode(encoding)

    def meaning_with(*more: Change) -> Json:
        return _meaning(_load(path, text, as_fragment(more, loaded.policy)).policy)

    try:
        lacking = [each for each in merged(changes, loaded.policy) if meaning_with(each) != meaning_with()]
    except (LookupError, TypeError):
        raise InterlockError(f"The limits in {path} have changed since.", "Try the call again.") from None
    if not lacking:
        return Amendment(path, before, before or b"", [], "")
    fragment, wanted = as_fragment(lacking, loaded.policy), meaning_with(*lacking)
    ways: tuple[Callable[[], str], ...] = (
        lambda: _edited(text, loaded, lacking, comment),
        lambda: _pasted(text, fragment),
    )
    for way in ways:
        try:
            edited = way()
            if _meaning(_load(path, edited).policy) == wanted:
                after = edited.replace("\n", "\r\n" if "\r\n" in text else "\n").encode(encoding)
                return Amendment(path, before, after, lacking, fragment)
        except (PolicyError, ValueError):
            continue
    raise InterlockError(f"{path} cannot be edited safely.", f"Add this to it by hand:\n{fragment.rstrip()}")


def _load(path: Path, *texts: str) -> LoadedPolicy:
    """Each text is laid over the last, as if it stood at `path`."""
    layers = Layers()
    for text in texts:
        layers.add_source(PolicySource(str(path), text, path))
    if faults := layers.faults():
        raise PolicyError(*faults)
    return valid_part(layers, str(path))


def _meaning(value: Json) -> Json:
    """An entry that is there twice does no more than one."""
    if isinstance(value, Policy):
        return _meaning(msgspec.to_builtins(value))
    if isinstance(value, dict):
        return {key: _meaning(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(json.dumps(_meaning(item), sort_keys=True) for item in value))
    return value


def _edited(text: str, loaded: LoadedPolicy, changes: Sequence[Change], comment: str) -> str:
    editor, comment = PolicyEditor(text, inline), ascii(comment)[1:-1]
    own = list(loaded.documents.values())[1]
    assert own
    for change in changes:
        if change.is_entry:
            editor.append(change.path, change.value, comment)
        elif change.path[:2] != ("rules", "limits"):
            editor.set(change.path, change.value, comment)
        elif written := next(
            (path for path, node in own.walk() if _is_where(loaded, change, node.span)), None
        ):
            editor.set(written, change.value)
        else:
            # Lists only append, so an inherited limit can be raised only by restating them all.
            limits = applied(loaded.policy, changes).rules.limits
            editor.set(change.path[:2], {"replace": [limit_document(one, {}) for one in limits]})
    return editor.text


def _is_where(loaded: LoadedPolicy, change: Change, span: Span) -> bool:
    node = loaded.tree.get(*change.path)
    return node is not None and node.span == span


def _pasted(text: str, fragment: str) -> str:
    """A line of its own for each top-level key, which the loader joins with what is there."""
    return f"{PolicySource('', text).text.rstrip()}\n{fix_yaml(read_fix(fragment))}\n"
