"""Read a scenario file, and check it against schemas/scenario.schema.json."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator, ValidationError

from interlock.model.errors import InterlockError
from interlock.policy.faults import PolicyError, quoted, suggestion
from interlock.policy.source import Source
from interlock.policy.syntax import parse
from interlock.policy.tree import Node
from interlock.system.bundled import bundled
from interlock.system.text import detect_encoding

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_LISTED_FAULTS = 10


@cache
def _validator() -> Draft202012Validator:
    return Draft202012Validator(json.loads(bundled("schemas", "scenario.schema.json").read_bytes()))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InterlockError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB.", "Split it.")
        return content.decode(detect_encoding(content[:4]))
    except OSError as error:
        raise InterlockError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    except UnicodeDecodeError:
        raise InterlockError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None


def read_document(path: Path) -> Node:
    try:
        root, faults = parse(Source(str(path), read_text(path), path))
    except PolicyError as error:
        raise InterlockError("\n".join(map(str, error.faults))) from None
    problems = [str(fault) for fault in faults if fault.fatal]
    problems += [_describe(error, root) for error in _validator().iter_errors(root.plain())]
    if problems:
        raise InterlockError("\n".join(problems[:MAX_LISTED_FAULTS]))
    return root


def _describe(error: ValidationError, root: Node) -> str:
    """jsonschema's own messages quote whole values, which may be anything that a user pasted."""
    node = root.get(*error.absolute_path) or root
    schema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        known = list(schema["properties"])
        key = next(key for key in node.value if key not in known)
        return f"{node.value[key].label}: Unknown key {quoted(key)}. {suggestion(key, known)}"
    if error.validator == "enum":
        choices = [str(choice) for choice in schema["enum"]]
        given = str(node.plain())
        return f"{node.span}: {quoted(given)} is not allowed here. {suggestion(given, choices)}"
    if error.validator == "required":
        return f"{node.span}: {error.message}. Add it."
    wanted = f"{error.validator}: {json.dumps(error.validator_value)}"
    return f"{node.span}: This value does not fit ({wanted}). {schema.get('description', '')}".strip()
