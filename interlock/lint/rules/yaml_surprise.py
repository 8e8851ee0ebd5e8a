from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.loader import LoadedPolicy
from interlock.policy.scalars import surprise
from interlock.policy.schema import schema_at

_TYPOGRAPHIC_QUOTES = ("\u201c", "\u201e", "\u2018")


def _check(loaded: LoadedPolicy) -> Problems:
    for source, document in loaded.documents.items():
        for path, node in document.walk() if document and not source.preset else ():
            key, label = str(path[-1]) if path else "", node.key_span
            if label and label.end_column - label.column == len(key) and (reading := surprise(key)):
                yield label, f"Other YAML tools read the key `{key}` as {reading}.", "Put quotes around it."
            word = node.written if node.unquoted else None
            schema = schema_at(path) if word else {}
            if not word or not schema:
                continue
            if word.startswith(_TYPOGRAPHIC_QUOTES):
                yield node.span, "Curly quotes become part of the value.", "Use straight quotes."
            elif (reading := surprise(word)) and schema.get("type") == "boolean":
                yield node.span, f"`{word}` is {reading} here, but text in YAML 1.2.", f"Write `{reading}`."
            elif reading and (schema.get("x-kind") == "text" or isinstance(node.value, str)):
                message = f"Other YAML tools read `{word}` as {reading}; Interlock keeps the text."
                yield node.span, message, f'Write "{word}", with the quotes.'


RULE = Rule(
    Explanation(
        "yaml-surprise",
        "An unquoted value does not mean what it looks like.",
        "In YAML 1.1, `no` and `off` are false, `1:30` is 90, `010` is 8 and `1.10` is 1.1. Interlock keeps "
        "arguments and variables as typed, but a formatter or editor may not. "
        "Where the value does not fit its key, the policy is invalid.",
        bad="servers:\n  - id: shop\n    command: serve\n    env: {COUNTRY: NO}\n",
        good='servers:\n  - id: shop\n    command: serve\n    env: {COUNTRY: "NO"}\n',
    ),
    _check,
)
