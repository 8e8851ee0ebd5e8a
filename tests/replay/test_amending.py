"""`interlock allow` must keep a policy's text, whatever way it was written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock.model.errors import InterlockError
from interlock.policy.loader import load_policy
from interlock.replay.amending import amendment
from interlock.replay.changes import changes_in
from interlock.rules.findings import fix_yaml

FLOW = "allow_flows: [{secret: A, tool: t/new}]"
TUNNEL = "enclosure: {tunnel: [new.example]}"
CEILING = "rules: {limits: {replace: [{tool: t/a, calls: 3}]}}"
OLD = "{secret: B, tool: t/old}"
NEW = "{secret: A, tool: t/new}  # why"


def amended(folder, text, fix, encoding="utf-8"):
    path = folder / "policy.yaml"
    path.write_bytes(text.encode(encoding))
    path.write_bytes(amendment(str(path), changes_in(fix), "why").after)
    assert not amendment(str(path), changes_in(fix), "again").changes
    return path.read_bytes().decode(encoding)


@pytest.mark.parametrize(
    ("before", "fix", "after"),
    [
        ("", FLOW, f"allow_flows:\n  - {NEW}\n"),
        ("# Only this", FLOW, f"# Only this\n\nallow_flows:\n  - {NEW}\n"),
        ("---\nversion: 1\n...\n", FLOW, f"---\nversion: 1\n\nallow_flows:\n  - {NEW}\n...\n"),
        ("allow_flows: # Mine\n", FLOW, f"allow_flows: # Mine\n  - {NEW}\n"),
        ("allow_flows: [] # Mine\n", FLOW, f"allow_flows: # Mine\n  - {NEW}\n"),
        (
            "allow_flows:\r\n- secret: B # One\r\n  tool: t/old # Two\r\n\r\n# Next\r\nversion: 1",
            FLOW,
            f"allow_flows:\r\n- secret: B # One\r\n  tool: t/old # Two\r\n- {NEW}\r\n"
            "\r\n# Next\r\nversion: 1\r\n",
        ),
        (f"allow_flows: [{OLD},] # é\n", FLOW, f"allow_flows: [{OLD}, {{secret: A, tool: t/new}},] # é\n"),
        (
            f"allow_flows:\n    replace:\n        - {OLD}\n",
            FLOW,
            f"allow_flows:\n    replace:\n        - {OLD}\n        - {NEW}\n",
        ),
        (
            "enclosure:\n    sockets: [/a] # Mine\n",
            TUNNEL,
            "enclosure:\n    sockets: [/a] # Mine\n    tunnel:\n      - new.example  # why\n",
        ),
        ('{"version": 1}\n', TUNNEL, '{"version": 1, "enclosure": {"tunnel": ["new.example"]}}\n'),
        ("enclosure: {tunnel: []}\n", TUNNEL, "enclosure: {tunnel: [new.example]}\n"),
        (
            "rules:\n  limits:\n    - {tool: t/a, calls: 2} # Mine\n",
            CEILING,
            "rules:\n  limits:\n    - {tool: t/a, calls: 3} # Mine\n",
        ),
        (
            "model_hosts: &both\n  - a.example\nenclosure:\n  tunnel: *both\n",
            TUNNEL,
            f"model_hosts: &both\n  - a.example\nenclosure:\n  tunnel: *both\n{TUNNEL}\n",
        ),
    ],
)
def test_only_the_entry_is_added(tmp_path, before, fix, after):
    assert amended(tmp_path, before, fix) == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_encoding_is_kept(tmp_path, encoding):
    assert amended(tmp_path, "# é\n", FLOW, encoding) == f"# é\n\nallow_flows:\n  - {NEW}\n"


def test_an_inherited_limit_is_raised_without_touching_its_file(tmp_path):
    (tmp_path / "base.yaml").write_text(base := "rules: {limits: [{tool: t/a, calls: 2, per: 1h}]}")
    amended(tmp_path, "extends: [base.yaml]\n", CEILING)
    [limit] = load_policy(tmp_path / "policy.yaml").policy.rules.limits
    assert (limit.calls, limit.per, (tmp_path / "base.yaml").read_text()) == (3, 3600, base)


def test_what_cannot_be_done_safely_is_left_to_the_user(tmp_path):
    (tmp_path / "base.yaml").write_text("rules: {limits: [{tool: t/a, calls: 2}]}")
    with pytest.raises(InterlockError, match="by hand"):
        amended(tmp_path, "extends: [base.yaml]\nrules:\n  limits:\n    - {tool: t/b, calls: 1}\n", CEILING)


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1, max_size=20))
def test_a_command_stays_text(tmp_path, command):
    fix = fix_yaml({"waivers": [{"rule": "paths", "tool": "t/a", "command": f"x{command}x"}]})
    amended(tmp_path, "version: 1\n", fix)
    policy = load_policy(tmp_path / "policy.yaml").policy
    assert [waiver.command for waiver in policy.waivers] == [f"x{command}x"]


def test_printed_suggestions_can_be_pasted_one_after_another(tmp_path):
    path = tmp_path / "policy.yaml"
    hosts = [f"rules: {{hosts: {{allow: [{name}]}}}}" for name in ("a.example", "b.example")]
    path.write_text("\n".join([f"allow_flows:\n  - {OLD}", FLOW, *hosts, FLOW.replace("new", "third")]))
    policy = load_policy(path).policy
    assert [flow.tool for flow in policy.allow_flows] == ["t/old", "t/new", "t/third"]
    assert policy.rules.hosts.allow == ("a.example", "b.example")
    for text in (
        "rules: {redact: true}\nrules: {redact: false}",
        "rules:\n  redact: true\nrules:\n  hosts: {}",
    ):
        path.write_text(text)
        with pytest.raises(InterlockError, match="duplicate-key"):
            load_policy(path)
