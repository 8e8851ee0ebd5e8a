import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock.calls.paths import path_matches
from interlock.model.errors import InterlockError
from interlock.policy.environment import expand
from interlock.policy.loader import (
    PolicyError,
    find_policy,
    load_policy,
    parse_assignment,
    policy_from_document,
    resolve_key,
)


@pytest.fixture
def load(tmp_path):
    def load(text, **others):
        for name, content in {"main": text, **others}.items():
            (tmp_path / f"{name}.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_policy(tmp_path / "main.yaml")

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "rules:\nservers:\ntool_tags:\n"])
def test_emptiness_changes_nothing(load, text):
    assert load(text).policy == load_policy(None).policy


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings_and_crlf_change_nothing(load, encoding):
    loaded = load("# é\r\n\r\nenforcement: monitor\r\n".encode(encoding))
    assert loaded.policy.enforcement == "monitor"
    assert loaded.locate("enforcement").endswith("main.yaml:3:1")


def test_a_shared_base_is_laid_down_once(load):
    loaded = load(
        "extends: [left.yaml, right.yaml]\negress_allowlist: [main]",
        base="egress_allowlist: [base]\nenforcement: monitor",
        left="extends: [base.yaml]\nenforcement: block",
        right="extends: [./base.yaml]\negress_allowlist: [right]",
    )
    assert loaded.policy.egress_allowlist == ("base", "right", "main")
    assert loaded.policy.enforcement == "block"
    assert loaded.locate("egress_allowlist.1").endswith("right.yaml:2:20")


def test_lists_append_unless_replaced(load):
    policy = load(
        "extends: base.yaml\ntool_tags: {a: [untrusted], b: {replace: [shell]}}",
        base="tool_tags: {a: [public], b: [local]}",
    ).policy
    assert policy.tool_tags == {"a": ("public", "untrusted"), "b": ("shell",)}


def test_a_redefined_server_loses_its_credentials_and_an_amended_one_keeps_them(load):
    amended, redefined = load(
        "extends: [base.yaml]\nservers: [{id: b, command: other}, {id: a, provides_tags: [shell]}]",
        base="servers: [{id: a, command: x, env: {K: v}}, {id: b, command: x, env: {K: v}}]",
    ).policy.servers
    assert (amended.env, amended.provides_tags) == ({"K": "v"}, ("shell",))
    assert (redefined.command, redefined.env) == ("other", {})


def test_arguments_and_variables_arrive_as_typed(load):
    (server,) = load(
        "servers: [{id: a, command: x, args: [8080, 1.10, 010, no], env: {D: True}}]"
    ).policy.servers
    assert (server.args, server.env) == (("8080", "1.10", "010", "no"), {"D": "True"})


def test_paths_resolve_against_their_file(load, tmp_path):
    (tmp_path / "s.py").touch()
    policy = load(
        "audit: {path: a.jsonl}\nsensitive_paths: ['**/.ssh/**', ~/x, '*.pem', keys/**]\n"
        "servers: [{id: a, command: bin/a, cwd: w}, {id: b, command: python, args: [s.py]},"
        " {id: c, command: c}]"
    ).policy
    assert policy.audit.path == f"{tmp_path}/a.jsonl"
    assert policy.sensitive_paths == ("**/.ssh/**", "~/x", "**/*.pem", f"{tmp_path}/keys/**")
    assert [(server.command, server.cwd) for server in policy.servers] == [
        (f"{tmp_path}/bin/a", f"{tmp_path}/w"),
        ("python", str(tmp_path)),
        ("c", ""),
    ]


def test_a_folders_name_is_not_read_as_a_glob():
    loaded = policy_from_document({"sensitive_paths": ["keys/*"]}, folder=Path("/srv/[a]{b,c}"))
    assert path_matches(loaded.policy.sensitive_paths[0], "/srv/[a]{b,c}/keys/k")


def test_units(load):
    policy = load("trifecta: {leg_ttl: 1h30m}\naudit: {max_bytes: 1.5 MiB}").policy
    assert (policy.trifecta.leg_ttl, policy.audit.max_bytes) == (5400, 1_572_864)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rules:\n  redcat: true", "main.yaml:2:3: Unknown key `redcat` in `rules`. Did you mean `redact`?"),
        ("redact: true", "Did you mean `rules.redact`?"),
        ("trifecta: {max_decode_depth: 2}", "from 3 to 64"),
        ("trifecta: {leg_ttl: 0s}", "more than zero"),
        ("fail_closed: 'true'", "Remove the quotes"),
        ("enforcement:", "has no value"),
        ("rules:\n\tredact: true", "main.yaml:2:1: Not valid YAML: a tab"),
        ("extends:\xa0[strict]\nenforcement: block", "main.yaml:1:9: Not valid YAML: a no-break space"),
        ("rules:\n\xa0\xa0redact: true", "It holds a no-break space"),
        ("version: 1\n---\nversion: 1", "second YAML document"),
        ("version: !!python/name:os.getcwd ''", "no YAML tags"),
        ("- a", "must be a map"),
        ("profiles: {a: no-such-profile}", "no profile"),
        ("allow_flows: [{secret: a}]", "needs `tool` or `host`"),
        pytest.param(BOMB, "alias-bomb", id="bomb"),
        pytest.param("[" * 100_000, "nests over", id="deep"),
        pytest.param("#" * 3_000_000, "larger than", id="huge"),
        pytest.param(bytes(range(255, 0, -1)), "not UTF-8", id="binary"),
    ],
)
def test_a_fault_says_what_and_where(load, text, expected):
    with pytest.raises(PolicyError) as raised:
        load(text)
    assert expected in str(raised.value)


def test_overrides_replace_and_are_validated():
    assignments = ["content_bind_min_len=24", "paths.deny=**/.env", "leg_ttl=5m", "tool_tags.a.b=[local]"]
    policy = load_policy("monitor", overrides=dict(map(parse_assignment, assignments))).policy
    assert (policy.trifecta.content_bind_min_len, policy.trifecta.leg_ttl) == (24, 300)
    assert (policy.rules.paths.deny, policy.tool_tags) == (("**/.env",), {"a.b": ("local",)})
    with pytest.raises(PolicyError, match="3 to 64"):
        load_policy(None, overrides={"max_decode_depth": 99})
    with pytest.raises(InterlockError, match="More than one"):
        resolve_key("deny")
    with pytest.raises(InterlockError, match=r"trifecta\.leg_ttl"):
        resolve_key("leg_tll")


def test_the_current_folder_chooses_a_policy_only_where_allowed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("interlock.yaml").touch()
    assert find_policy(None, use_cwd=True) == Path("interlock.yaml")
    assert find_policy(None, use_cwd=False) is None


def test_variables():
    assert expand("${A}/${B:-b}/$${C}/$D", {"A": "${B}"}) == "${B}/b/${C}/$D"
    with pytest.raises(InterlockError, match="not set"):
        expand("${A}", {})


def test_a_preset_loads_without_jsonschema():
    code = (
        "import sys, interlock.policy.loader as l; l.load_policy(None); sys.exit('jsonschema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


KEYS = "servers id command args rules paths deny replace limits tool per tool_tags extends allow_flows secret"
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.0, "", "a", "(", "1m", "local", "a\0/b"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=2))
def test_any_document_loads_or_is_refused_clearly(document):
    with contextlib.suppress(PolicyError):
        assert policy_from_document(document).policy.version == 1
