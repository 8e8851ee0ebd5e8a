"""Take a parsed result apart into texts, so that one set of readers serves structure and text alike."""

from collections.abc import Iterable
from contextlib import suppress

from interlock.model.values import Json, JsonObject, utf8
from interlock.native.sieve import MAX_NAME
from interlock.taint.places.http import SESSION_COOKIE
from interlock.taint.randomness import MIN_LENGTH
from interlock.taint.text import KeywordReader, Text, regex
from interlock.taint.values import is_hash_or_uuid
from interlock.taint.vocabulary import Role, SecretWords, is_environment_name

_SHORT = 200
_ENVELOPE = frozenset({"type", "mimeType", "uri"})
_SETTINGS = ("config", "meta", "option", "param", "parameter", "property", "setting", "variable")


def _column_names(*words: str) -> tuple[str, ...]:
    """Such as `name`, `Name`, `option_name`, `optionName` and `OptionName`."""
    return tuple(
        spelling
        for first in ("", *_SETTINGS)
        for word in words
        for spelling in (f"{first}_{word}".lstrip("_"), first + word.title(), first.title() + word.title())
    )


_NAME_KEYS = frozenset(_column_names("name", "key"))
_VALUE_KEYS = frozenset({*_column_names("value"), "S", "stringValue", "rich_text", "plain_text"})
_SPECIAL_KEYS = _VALUE_KEYS | {
    "blob",
    "mimeType",
    "columns",
    "rows",
    "kind",
    "payload",
    "instances",
    "kty",
    "pass",
    "lease_duration",
    "AccessorID",
}
_SETTING_NAME = regex(r"(?!(?i:auth|token|secret)s?\Z)[\w.-]{1,96}")
"""Alone, these words as likely name a service."""
_PAGING = ("cursor", "next", "page", "paging", "pagination")
_SECRET = "secret"
"""The name that a value gets when only the fields round it say what it is."""
_NOT_IN_NAME = regex(r"[^\w.-]")
_HEADERS = frozenset({"cookie", "set-cookie"})


def sole_text(result: Json) -> str | None:
    """The text of a result that holds nothing else, as most do."""
    try:
        text = result["content"][0]["text"]
    except (LookupError, TypeError):
        return None
    if type(text) is not str or result["content"] != [{"type": "text", "text": text}]:
        return None
    for key, member in result.items():
        if key == "structuredContent":
            if member not in ({"content": text}, {"result": text}):
                return None
        elif key != "content" and (key != "isError" or type(member) is not bool):
            return None
    return text


class Texts:
    """Each list is in document order. A result that repeats itself, as most do, is kept once."""

    def __init__(self, value: Json, words: SecretWords) -> None:
        self._words = words
        self.documents: list[str] = []
        self.short: dict[str, None] = {}
        """One-line strings."""
        self.lines: dict[str, None] = {}
        """Named values written out as `"name": "value"`, and what belongs to the envelope."""
        self.blobs: list[tuple[str, str]] = []
        """Base64, with the address that it came from."""
        self._seen: dict[tuple[int, str, str], list[str]] = {}
        pending: list[tuple[str, Json]] = [("", value)]
        while pending:
            name, item = pending.pop()
            if isinstance(item, str):
                if len(item) >= MIN_LENGTH:
                    self._add_string(name, item)
            elif isinstance(item, dict):
                pending.extend(reversed(list(self._members(name, item))))
            elif isinstance(item, list):
                if name.endswith(("secret", "secrets", "password")):
                    name = "token"  # as likely the names of secrets, or what is wrong with a password
                pending.extend([(name, element) for element in reversed(item)])
                if item and isinstance(item[0], list):
                    pending.extend(reversed(self._sheet(item) + self._pairs(item)))
            elif isinstance(item, int) and item > 10**MIN_LENGTH // 10 and item.bit_length() < 256:
                self._add_string(name, str(item))

    def _add_string(self, name: str, text: str) -> None:
        one_line = "\n" not in text
        if name in _ENVELOPE and len(text) <= _SHORT:
            self.lines[text] = None
            return
        if one_line and (line := self._assignment(name[-MAX_NAME:], text)):
            self.lines[line] = None
        if one_line and len(text) <= _SHORT:
            self.short[text] = None
        elif self._is_new(text):
            self.documents.append(text)

    def _is_new(self, text: str) -> bool:
        # Comparing is many times faster than hashing, unless there are many to compare with.
        alike = self._seen.setdefault((len(text), text[:64], text[-64:]), [])
        if text in alike:
            return False
        if len(alike) < 8:
            alike.append(text)
        return True

    def _members(self, name: str, item: JsonObject) -> Iterable[tuple[str, Json]]:
        for key in item:
            if len(key) >= 20:
                self.lines[key] = None
        if "token" in item and name.lower().startswith(_PAGING):
            return [("" if key == "token" else key, member) for key, member in item.items()]
        if (
            name.endswith(("s", "oauth"))
            and self._words.role_of_item(name[-MAX_NAME:])
            and _SPECIAL_KEYS.isdisjoint(item)
        ):
            return [
                (self._as_member(name, key) if isinstance(member, str) else key, member)
                for key, member in item.items()
            ]
        if _SPECIAL_KEYS.isdisjoint(item) and not ("meta" in item and "data" in item):
            return item.items()
        members = dict(item)
        blob_key = "blob" if "blob" in item else "data" if "mimeType" in item else ""
        if isinstance(blob := item.get(blob_key), str) and " " not in blob:
            del members[blob_key]
            if self._is_new(blob):
                self.blobs.append((blob, str(item.get("uri", ""))))
        if item.get("kind") == "Secret":
            self._add_kubernetes_secret(item)
        labels = [item[key] for key in item if key in _NAME_KEYS and isinstance(item[key], str)]
        label = next(
            (one for one in labels if self._words.role_of(one[-MAX_NAME:])), labels[0] if labels else name
        )
        if item.get("sensitive") is True or item.get("Type") == "SecureString":
            label = label if self._words.role_of(label[-MAX_NAME:]) else _SECRET
        elif "httpOnly" in item and SESSION_COOKIE.search(utf8(label)):
            label = "token"
        if "pass" in item and "user" in item:
            members.setdefault("password", members.pop("pass"))
        named = [(label if key in _VALUE_KEYS else key, member) for key, member in members.items()]
        rows = item.get("rows", item.get("data", item.get("values")))
        return [
            *named,
            *self._cells(_columns(item), rows),
            *self._vault_entries(item),
            *((_SECRET, value) for value in _kept_secrets(item)),
        ]

    def _add_kubernetes_secret(self, item: JsonObject) -> None:
        for field in ("data", "stringData"):
            if isinstance(entries := item.get(field), dict):
                body = "".join(
                    f"\n  {key}: {entry}" for key, entry in entries.items() if isinstance(entry, str)
                )
                self.lines[f"kind: Secret\n{field}:{body}"] = None

    def _assignment(self, name: str, text: str) -> str:
        if self._words.role_of(name) or name.lower() in _HEADERS:
            joint = '"{}": '
        elif self._words.role_of(name, True) and is_environment_name(name):
            joint = "{}="
        else:
            return ""
        quote = next((quote for quote in "\"'`" if quote not in text), '"""')
        return (
            ("{}=" if is_environment_name(name) else joint).format(_NOT_IN_NAME.sub("_", name))
            + quote
            + text
            + quote
        )

    def _as_member(self, collection: str, key: str) -> str:
        """A name that says what the collection says of its member."""
        role = self._words.role_of_item(collection[-MAX_NAME:], key[-MAX_NAME:])
        return "password" if role is Role.PASSWORD else "token" if role else key

    def _vault_entries(self, item: JsonObject) -> list[tuple[str, Json]]:
        """Vault holds secrets under any name. Its second store wraps them in one more `data`."""
        entries = item.get("data") if "lease_duration" in item else None
        if isinstance(entries, dict) and isinstance(entries.get("data"), dict):
            entries = entries["data"]
        if not isinstance(entries, dict):
            return []
        return [
            ("token" if key == "secret_id" else self._as_member("secrets", key), entry)
            for key, entry in entries.items()
            if isinstance(entry, str) and not key.endswith(("accessor", "serial_number"))
        ]

    def _sheet(self, rows: list[Json]) -> list[tuple[str, Json]]:
        """A first row that holds an id is data, and no header."""
        cells = self._cells(rows[0], rows[1:])
        has_id = cells and any(isinstance(one, str) and is_hash_or_uuid(utf8(one)) for one in rows[0])
        return [] if has_id else cells

    def _pairs(self, rows: list[Json]) -> list[tuple[str, Json]]:
        """Headers or settings, each as a name and a value."""
        return [
            (row[0], row[1])
            for row in rows
            if isinstance(row, list)
            and len(row) == 2
            and isinstance(row[0], str)
            and self._words.role_of(row[0][-MAX_NAME:]) >= Role.TOKEN
            and _SETTING_NAME.fullmatch(row[0])
        ]

    def _cells(self, columns: Json, rows: Json) -> list[tuple[str, Json]]:
        """A query's result, or a sheet under its first row."""
        if not isinstance(columns, list) or not isinstance(rows, list):
            return []
        labels = (column.get("name") if isinstance(column, dict) else column for column in columns)
        names = [label[-MAX_NAME:] if isinstance(label, str) else "" for label in labels]
        return [
            (name, cell)
            for row in rows
            for name, cell in zip(names, _row(row), strict=False)
            if isinstance(cell, str) and self._words.role_of(name)
        ]


def _kept_secrets(item: JsonObject) -> list[Json]:
    """The private parts of a JSON Web Key, a password that Terraform made, or what a cloud's store holds."""
    if "kty" in item:
        return [item.get(part) for part in ("d", "p", "q", "dp", "dq", "qi", "k")]
    with suppress(LookupError, TypeError):
        if "AccessorID" in item:
            return [item["SecretID"]]
        if "keyName" in item and "permissions" in item:
            return [item["value"]]
        if item.get("type") == "random_password":
            return [instance["attributes"]["result"] for instance in item["instances"]]
        if ".vault.azure.net/secrets/" in str(item.get("id")):
            return [item["value"]]
        if "/secrets/" in item["name"]:
            return [item["payload"]["data"]]
    return []


def _columns(item: JsonObject) -> Json:
    holder = item["schema"] if isinstance(item.get("schema"), dict) else item
    return item.get("columns") or holder.get("fields") or item.get("meta")


def _row(row: Json) -> list[Json]:
    """BigQuery wraps a row in `f`, and each cell in `v`."""
    if isinstance(row, dict) and isinstance(row.get("f"), list):
        return [cell.get("v") if isinstance(cell, dict) else None for cell in row["f"]]
    return row if isinstance(row, list) else []


def _note_structure(text: Text, _start: int, _end: int) -> None:
    text.has_structure = True


READERS: dict[bytes, KeywordReader] = dict.fromkeys(
    (
        b'"AccessorID"',
        b'"columns"',
        b'"LockIndex"',
        b'"lease_duration"',
        b'"httpOnly"',
        b'"keyName"',
        b'"kty"',
        b'"majorDimension"',
        b'"sensitive"',
        b'"SecureString"',
        b'"random_password"',
        b"/secrets/",
    ),
    _note_structure,
)
