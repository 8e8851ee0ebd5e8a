import re

import pytest

from interlock.lint.credentials import may_hold_token
from interlock.lint.linter import lint_files
from interlock.lint.rules import finding_rules, lint_rules
from interlock.lint.warnings import policy_warnings
from interlock.policy.catalog import load_catalog
from interlock.policy.layers import preset_names
from interlock.policy.loader import load_policy
from interlock.system.bundled import bundled
from interlock.taint.samples import kinds
from tests.support.command import interlock
from tests.support.needs import ROOT
from tests.support.secrets import make_secret

SERVER = "servers: [{id: files, command: serve}]\n"


def rules(result):
    return [item.rule for item in result.diagnostics]


@pytest.mark.parametrize("rule", lint_rules().values(), ids=lambda rule: rule.name)
def test_the_bad_example_trips_the_rule_and_the_good_one_is_quiet(lint, rule):
    assert rule.name in rules(lint(rule.bad))
    assert rules(lint(rule.good)) == []
    assert f"| `{rule.name}` |" in (ROOT / "docs" / "lint.md").read_text()


@pytest.mark.parametrize("rule", finding_rules().values(), ids=lambda rule: rule.name)
def test_the_advice_for_a_finding_is_a_good_policy(lint, rule):
    assert rules(lint(rule.good)) == []


@pytest.mark.parametrize("name", preset_names())
def test_presets_are_quiet(name):
    assert rules(lint_files([str(bundled("policies", f"{name}.yaml"))])) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tool_tags: {read_email: [local], write_file: [local], postgres_query: [local]}", []),
        ("tool_tags: {httpPost: [local]}", ["local-sender"]),
        ("tool_tags: {Bash: [local]}", ["local-sender"]),
        ("tool_tags: {'*': [local]}", ["allow-all"]),
        ("egress_allowlist: [0.0.0.0/0, '*.corp.example', '::1']", ["allow-all"]),
        ("egress_allowlist: [10.0.0.0/33]", ["never-acts"]),
        ('rules: {commands: {deny: ["^rm\\b"]}}', ["never-acts"]),
        ("waivers: [{rule: exfil, tool: a}]", ["never-acts"]),
        ("audit: {path: '${LOGS}/a.jsonl'}", ["never-acts"]),
        ("rules: {hosts: {deny: ['*.a.example'], allow: [b.a.example]}}", ["shadowed"]),
        ("rules: {paths: {deny: ['**/.ssh/**'], allow: ['~/**', /srv/**]}}", []),
        (SERVER + "allow_flows: [{secret: badge, tool: doors/open}]", []),
        (SERVER + "allow_flows: [{secret: badge, tool: filez/open}]", ["unknown-server"]),
        ("servers: [{id: a, comand: x}]", ["unknown-key"]),
        ("servers: [{id: a, command: x, args: [8080, true], env: {MAX_TOKENS: 100000000}}]", []),
        ("rules: {paths: {deny: ['**/.ssh/id_rsa', '**/.ssh/**', '**/.ssh/**']}}", ["shadowed"] * 2),
        ("rules: {paths: {deny: ['/a/*.key', '/a/**/*.key.old', '/b/**']}}", []),
        ("extends: [strict]\nrules: {paths: {deny: ['**/.ssh/**']}}", []),
        ("rules: {commands: {deny: ['^rm', '^rm -rf', '^rm?x', '^rm a|b']}}", ["shadowed"]),
        ("rules: {hosts: {allow: ['*.a.example', b.a.example, a.example]}}", ["shadowed"]),
        ("egress_allowlist: [10.1.0.0/16, 10.0.0.0/8, 'fd00::/64']", ["shadowed"]),
        ("egress_allowlist: ['a.example:443', 'a.example:80']", []),
        ("rules: {recipients: {allow: ['*@a.example', b@a.example]}}", ["shadowed"]),
        ("rules: {limits: [{tool: a, calls: 9, per: 1m}, {tool: a, calls: 2, per: 1m}]}", ["shadowed"]),
        ("rules: {limits: [{tool: a, calls: 9, per: 1h}, {tool: a, calls: 2, per: 1m}]}", []),
        ("rules: {limits: [{tool: a, calls: 9}, {tool: a, calls: 2, action: ask}]}", []),
        ("allow_flows: [{secret: KEY, tool: a/b, path: /a}, {secret: KEY, tool: a/b, path: /b}]", []),
        ("allow_flows: [{secret: KEY, tool: a/b, slot: credential}, {secret: KEY, tool: a/b, host: h}]", []),
        ("allow_flows: [{secret: KEY, tool: a/b}, {secret: KEY, tool: a/b, path: /b}]", ["shadowed"]),
        ("allow_flows: [{secret: KEY, tool: a/*}, {secret: KEY, tool: a/b}]", ["shadowed"]),
        ("allow_flows: [{secret: KEY, tool: a/b}, {secret: KEY, tool: c}, {secret: KEY, host: h}]", []),
        ("tool_tags: {a/save: [local]}\nallow_flows: [{secret: KEY, tool: a/save}]", ["never-acts"]),
        ("servers: [{id: a, command: x}, {id: b, command: y}]\ntool_tags: {save: [local]}", []),
        ("tool_tags:\n  send:  # interlock: ignore[local-sender] a file\n    - local", []),
        (
            "tool_tags:\n  # interlock: ignore[local-sender] a file\n  send:\n    - local\n  post: [local]",
            ["local-sender"],
        ),
        ("tool_tags:\n  save: [local]  # interlock: ignore[local-sender] a file", ["bad-ignore"]),
        ("tool_tags:\n  a/save: [local]  # interlock: ignore[unknown-server] in some deployments", []),
        ("fail_closed: no", ["yaml-surprise"]),
        ("# interlock: ignore[yaml-surprise] old habit\nfail_closed: no", []),
        ("fail_closd: true  # interlock: ignore[unknown-key] why not", ["unknown-key", "bad-ignore"]),
    ],
)
def test_findings(lint, text, expected):
    assert rules(lint(text)) == expected


def test_the_quick_test_for_tokens_passes_over_no_known_format():
    missed = {
        kind
        for kind in kinds(load_catalog())
        for seed in range(20)
        if not may_hold_token(f"# {make_secret(kind, seed)}")
    }
    assert not missed
    assert not may_hold_token("args: [-y, '@modelcontextprotocol/server-filesystem']")


def test_a_warning_does_not_stop_the_policy(lint):
    lint("tool_tags:\n  send_email: [local]")
    (warning,) = policy_warnings(load_policy("interlock.yaml"))
    assert warning.startswith("interlock.yaml:2:16: ")


def test_explain():
    assert "content-bind" in interlock("explain").stdout
    assert "allow_flows" in interlock("explain", "EXFIL").stdout
    misspelt = interlock("explain", "local-sendr")
    assert (misspelt.returncode, "`local-sender`" in misspelt.stderr) == (2, True)


def test_every_named_rule_of_the_engine_and_guards_is_explained():
    files = [
        file for package in ("engine", "guards") for file in (ROOT / "interlock" / package).rglob("*.py")
    ]
    names = {
        name
        for file in files
        for name in re.findall(r'\b(?:RULE = |rule=|Verdict\.[A-Z]+,\s+)"([a-z-]+)"', file.read_text())
    }
    assert names
    assert names <= finding_rules().keys()
