"""Write the key reference in docs/policy.md from the schema: python -m tests.policy.reference"""

import json

from interlock.policy.schema import is_list, is_map, policy_schema
from tests.support.needs import ROOT

PAGE = ROOT / "docs" / "policy.md"
MARKER = "<!-- Generated from schemas/policy.schema.json by `python -m tests.policy.reference`. -->"
KINDS = {"glob": "path glob", "tool": "tool pattern", "host": "host pattern"}


def type_of(schema):
    if is_list(schema):
        return f"list of {type_of(schema['items'])}"
    if is_map(schema):
        return "maps" if "properties" in schema else f"map of {type_of(schema['additionalProperties'])}"
    if kind := schema.get("x-kind"):
        return KINDS.get(kind, kind)
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"] if choice is not None)
    name = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if "maximum" in schema:
        return f"{name}, {schema['minimum']} to {schema['maximum']}"
    return f"{name}, from {schema['minimum']}" if "minimum" in schema else name.replace("string", "text")


def rows(name, schema):
    default = schema.get("default")
    shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`".replace('"', "")
    kind = "map" if is_map(schema) and "properties" in schema else type_of(schema)
    yield f"| `{name}` | {kind} | {shown} | {schema['description']} |"
    if is_list(schema):
        name, schema = f"{name}[]", schema["items"]
    elif schema.get("additionalProperties"):
        name, schema = f"{name}.*", schema["additionalProperties"]
    if is_map(schema) and not name.startswith("rules.tools.*."):
        for key, child in schema.get("properties", {}).items():
            yield from rows(f"{name}.{key}", child)


def current_page():
    head = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    sections = {"Top level": []}
    for key, schema in policy_schema()["properties"].items():
        table = list(rows(key, schema))
        sections.setdefault(f"`{key}`" if len(table) > 1 else "Top level", []).extend(table)
    tables = ["\n".join([f"### {title}", "", *head, *table]) for title, table in sections.items()]
    return "\n\n".join([PAGE.read_text().partition(MARKER)[0] + MARKER, *tables]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page())
