import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock.clients.document import ConfigFile
from interlock.model.errors import InterlockError

JSON, TOML = Path("mcp.json"), Path("config.toml")
COMMENTED = """// top
{
\t"a": { /* inline */ "command": "x", // why
\t\t"args": [
\t\t\t"one", // first
\t\t\t"http://two", /* second */
\t\t],
\t},
\t"b": {"args": []} // last
}
"""
names = st.sampled_from(["a", "b", "c", "//", 'q"', "é"])
values = st.recursive(
    st.one_of(st.integers(), names, st.none()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(names, values, max_size=4)


def changed(path, content, change):
    document = ConfigFile(path, content)
    value = json.loads(json.dumps(document.value))
    change(value)
    document.become(value)
    return document.content


def prepend(value):
    value["a"]["args"][:0] = ["run", "--"]


@given(objects, objects, st.sampled_from([None, 2, "\t"]), st.booleans(), st.booleans())
def test_any_edit_gives_the_wanted_value_and_keeps_comments(old, new, indent, comments, crlf):
    text = json.dumps(old, indent=indent)
    if comments:
        text = text.replace("\n", " // note, ]\n") + " /* end */"
    document = ConfigFile(JSON, text.replace("\n", "\r\n" if crlf else "\n").encode())
    document.become(new)
    assert ConfigFile(JSON, document.content).value == new
    assert not comments or document.content.endswith(b"/* end */")
    assert comments or json.loads(document.content) == new


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_edit_differs(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    edited = changed(JSON, saved(COMMENTED), prepend)
    assert edited == saved(COMMENTED.replace('"one"', '"run",\n\t\t\t"--",\n\t\t\t"one"'))
    assert changed(JSON, edited, lambda value: value["a"].update(args=["one", "http://two"])) == saved(
        COMMENTED
    )


def test_a_new_member_comes_after_the_last_ones_comment():
    edited = changed(JSON, COMMENTED.encode(), lambda value: value.update(c={"d": 1})).decode()
    assert edited.endswith('\t"b": {"args": []}, // last\n\t"c": {\n\t\t"d": 1\n\t}\n}\n')


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_toml_keeps_its_comments(newline):
    text = "# top\n[a] # table\ncommand = 'x' # why\nargs = ['one'] # first\n\n[a.env]\nK = 'v'\n"
    edited = changed(TOML, text.replace("\n", newline).encode(), prepend).decode()
    assert edited == text.replace("['one'", """["run", "--", 'one'""").replace("\n", newline)


@pytest.mark.parametrize(
    ("path", "content", "place"),
    [(JSON, b'{\n "a": hunter2}', "2:7"), (TOML, b"a = 1\nb = hunter2", "2:"), (JSON, b"[]", "1:1")],
)
def test_a_fault_is_located_and_not_quoted(path, content, place):
    with pytest.raises(InterlockError, match=f"{path}:{place}") as raised:
        ConfigFile(path, content)
    assert "hunter2" not in str(raised.value)
