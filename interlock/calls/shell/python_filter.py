"""Whether Python code only turns its input into output, as `python -c` after a pipe usually does."""

import ast
import builtins
import warnings

MAX_CODE_LENGTH = 2048


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MODULES = _set("json sys")
_FUNCTIONS = _set(
    "abs all any bool dict enumerate filter float int isinstance len list map max min print range repr "
    "reversed round set sorted str sum tuple zip"
)
_ATTRIBUTES = _set(
    "append count dump dumps endswith exit get items join keys load loads lower lstrip read readline "
    "readlines replace rstrip sort split splitlines startswith stderr stdin stdout strip upper values write"
)
_OTHER_BUILTINS = (frozenset(dir(builtins)) | _set("copyright credits exit help license quit")) - _FUNCTIONS


def only_filters(code: str) -> bool:
    if len(code) > MAX_CODE_LENGTH:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return all(map(_is_harmless, ast.walk(tree)))


def _is_harmless(node: ast.AST) -> bool:
    match node:
        case ast.Import():
            return all(alias.name in _MODULES for alias in node.names)
        case ast.Attribute():
            return node.attr in _ATTRIBUTES
        case ast.Name():
            return node.id == "_" or not (node.id.startswith("_") or node.id in _OTHER_BUILTINS)
    # A class pattern reads attributes too.
    return not isinstance(node, ast.ImportFrom | ast.ClassDef | ast.Match)
