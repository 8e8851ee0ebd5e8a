"""`${NAME}` in a policy's values, filled in only at the moment of use, and the ways to misspell it."""

import re
from collections.abc import Iterator, Mapping

from interlock.model.errors import InterlockError
from interlock.policy.tree import KeyPath, Node

VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<default>[^{}]*))?\}")
# As shells, Windows, Kubernetes, templates and editors spell a variable.
_OTHER_SPELLING = re.compile(
    r"""(?<![A-Za-z0-9$])\$(?i:env:)?[A-Z][A-Z0-9_]+(?![\w$])
      | %[A-Z_][A-Z0-9_]{2,}%(?![0-9A-Fa-f]{2})  # not percent-encoding
      | \$\([^()]+\)
      | \$?\{\{[^{}"]+\}\}
      | \$\{[^{}]*\}?
      | \{env:\w+\}""",
    re.VERBOSE,
)
# Inside other text, a name in lower case is more likely part of a password or a query.
_WHOLE_SPELLING = re.compile(
    r"\$(?i:env:)?[A-Za-z_]\w*|%[A-Za-z_]\w*%|\{\$?[A-Z][A-Z0-9_]+\}|<[A-Z][A-Z0-9_]+>"
)
AUTH_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)
CREDENTIAL_WORD = (
    r"(?:token|secret|passw(?:or)?d|pass|pwd|[-_.]key|apikey|auth(?:orization)?|cookie|credential)"
)
_CREDENTIAL_NAME = re.compile(rf"(?:{CREDENTIAL_WORD}|^key)s?$", re.IGNORECASE)
_EXPANDED_KEYS = {
    "servers": {"command", "args", "env", "cwd", "url", "headers"},
    "transport": {"tokens"},
    "alerts": {"url", "routing_key", "headers"},
    "scope": {"store", "key"},
}


def expand(text: str, environ: Mapping[str, str], *, is_credential: bool = False) -> str:
    """Fill in `${NAME}` and `${NAME:-default}`. `$${` stands for a literal `${`."""

    def value(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if name is None:
            return "${"
        if default is not None:
            return environ.get(name) or default
        if name not in environ:
            raise InterlockError(
                f"The policy uses ${{{name}}}, and that environment variable is not set.",
                f"Set it, or give a default: ${{{name}:-VALUE}}.",
            )
        # This is what a CI system or a Compose file makes of a secret that is missing.
        if is_credential and not environ[name].strip():
            raise InterlockError(
                f"The policy uses ${{{name}}}, and that environment variable is empty.",
                f"Give it a value. Where an empty one is meant, write ${{{name}:-}}.",
            )
        return environ[name]

    return VARIABLE.sub(value, text)


def expand_headers(headers: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: expand(value, environ, is_credential=_names_a_credential(name)).strip()
        for name, value in headers.items()
    }


def expand_credential(text: str, environ: Mapping[str, str], key: str) -> str:
    """For what Interlock itself checks or seals with, where a value that anyone could guess is a hole."""
    value = expand(text, environ, is_credential=True).strip()
    if not value:
        raise InterlockError(f"A value of {key} is empty.", "Set it to a long random value.")
    bare = AUTH_SCHEME.sub("", value)
    if _WHOLE_SPELLING.fullmatch(bare) or _OTHER_SPELLING.fullmatch(bare):
        raise InterlockError(
            f"A value of {key} is the name of a variable, which nothing has filled in.",
            "Write ${NAME} in the policy, and set NAME to a long random value where Interlock starts.",
        )
    return value


def expanded_key(path: KeyPath) -> str:
    """The key by which variables are filled in at `path`, or nothing if they are not."""
    keys = _EXPANDED_KEYS.get(str(path[0]), ()) if path else ()
    if path[:2] == ("transport", "tokens") and path[-1] == "name":
        return ""
    return next((str(step) for step in path[1:] if step in keys), "")


def misspelt_variables(tree: Node) -> Iterator[tuple[Node, bool, str, str]]:
    """Each value whose variable would stay text: whether that is surely a slip, the cause and the fix."""
    for path, node in tree.walk():
        if not isinstance(node.value, str) or not (key := expanded_key(path)):
            continue
        if key == "args" and _is_script(tree, path):
            continue
        # A path has been joined to its folder by now.
        text = VARIABLE.sub(lambda match: match["default"] or "_", node.written or node.value)
        text = AUTH_SCHEME.sub("", text.strip())
        if found := _WHOLE_SPELLING.fullmatch(text) or _OTHER_SPELLING.search(text):
            # Anything else may be meant as it stands: a template, or a query's `$FILTER`.
            is_credential = _names_a_credential(str(path[-1]) if key in ("env", "headers") else key)
            # Any other name may be a password, which must not be shown.
            name = re.search(r"\b[A-Z][A-Z_]+\b", found[0])
            yield (
                node,
                is_credential,
                "This looks like a variable, but Interlock would use it as plain text.",
                f"Write `${{{name[0] if name else 'NAME'}}}`. If the text is meant, keep it in a variable.",
            )


def _names_a_credential(name: str) -> bool:
    return _CREDENTIAL_NAME.search(name) is not None


def _is_script(tree: Node, path: KeyPath) -> bool:
    """The argument after `-c` or `-e` is code, with variables of its own."""
    before = tree.get(*path[:-1], path[-1] - 1) if isinstance(path[-1], int) and path[-1] else None
    return before is not None and re.fullmatch(r"-[a-z]?[ce]|--eval", before.value) is not None
