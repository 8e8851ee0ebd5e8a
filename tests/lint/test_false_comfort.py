"""Policies that read as if they protected something."""

import json
import subprocess

import pytest
import yaml

from interlock.calls.paths import path_matches
from interlock.lint.linter import POLICY_NAMES
from interlock.model.errors import InterlockError
from interlock.policy.environment import expand, expand_credential, expand_headers
from interlock.policy.loader import PolicyError, load_policy, policy_from_document
from tests.support.command import interlock
from tests.support.needs import ROOT

SLIPS = [
    *("$VAR", "$var", "%VAR%", "$(VAR)", "{{ VAR }}", "{{.Values.token}}", "${{ secrets.VAR }}", "$env:VAR"),
    *(
        "${env:VAR}",
        "${VAR",
        "${ VAR }",
        "${VAR:?}",
        "${A:-$VAR}",
        "Bearer $VAR",
        "team-$VAR",
        " $VAR",
        "<VAR>",
    ),
]
PLACES = {
    "token": lambda text: {"transport": {"tokens": [text]}},
    "env": lambda text: {"servers": [{"id": "a", "command": "x", "env": {"KEY": text}}]},
    "header": lambda text: {"servers": [{"id": "a", "url": "https://a.example", "headers": {"X-Key": text}}]},
    "key": lambda text: {"alerts": {"targets": [{"type": "pagerduty", "routing_key": text}]}},
}


@pytest.mark.parametrize("place", PLACES.values(), ids=list(PLACES))
def test_a_misspelt_variable_makes_the_policy_invalid(place):
    for slip in SLIPS:
        with pytest.raises(PolicyError, match=r"Write `\$\{(VAR|NAME)\}`"):
            policy_from_document(place(slip))
    for honest in (
        "${VAR}",
        "Bearer ${A}${B:-b}",
        "pa$$WORD",
        "$2b$10$ABC",
        "a%C3%A9%20",
        '{"a":{"b":1}}',
        "$${A}",
    ):
        policy_from_document(place(honest))


@pytest.mark.parametrize("token", ["$VAR", "${VAR}"])
def test_run_does_not_listen_with_a_variable_as_its_password(tmp_path, monkeypatch, token):
    monkeypatch.setenv("VAR", "$OTHER")
    (policy := tmp_path / "p.yaml").write_text(
        f"transport: {{mode: http, listen: '127.0.0.1:0', tokens: ['{token}']}}"
    )
    done = interlock("run", "--policy", policy, "--sensor", "disabled", "--", "true", timeout=60)
    assert (done.returncode, "Write" in done.stderr, "Listening" in done.stderr) == (2, True, False)


@pytest.mark.parametrize("value", ["", " ", "$OTHER", "${OTHER}", "%OTHER%", "$(OTHER)", "{{ OTHER }}"])
def test_a_variable_that_nothing_filled_in_is_no_credential(value):
    with pytest.raises(InterlockError):
        expand_credential("${VAR}", {"VAR": value}, "transport.tokens")


def test_only_a_credential_may_not_be_empty():
    empty = {"VAR": ""}
    with pytest.raises(InterlockError, match="is empty"):
        expand_headers({"Authorization": "Bearer ${VAR}"}, empty)
    with pytest.raises(InterlockError, match="is empty"):
        expand_credential("team-${VAR}", empty, "transport.tokens")
    assert expand_headers({"X-Team": "${VAR}", "X-Key": "${VAR:-}"}, empty) == {"X-Team": "", "X-Key": ""}
    assert expand("--team=${VAR}", empty) == "--team="


def pattern(regex):
    return f"secrets: {{patterns: [{{id: a, regex: '{regex}'}}]}}"


def flow(tool, more=""):
    return f"allow_flows: [{{secret: KEY, tool: '{tool}'}}]\n{more}"


@pytest.mark.parametrize(
    ("rule", "texts"),
    {
        "variable-syntax": [
            "alerts: {targets: [{type: slack, url: 'https://hooks.example/$HOOK'}]}",
            "servers: [{id: a, command: x, args: [--token, $TOKEN]}]",
            "servers: [{id: a, command: x, env: {A: 'echo $HOME'}}]",
            "servers: [{id: a, command: x, env: {FORMAT: '{{.Name}}', LD_LIBRARY_PATH: $ORIGIN/lib}}]",
            "servers: [{id: a, url: 'https://a.example/$LATEST', headers: {X-Stage: $default}}]",
        ],
        "open-listener": [
            "transport: {mode: http, listen: '[::]:80'}",
            "transport: {listen: 'gw.example:80'}",
        ],
        "hidden-tags": [
            "servers: [{id: a, command: x, provides_tags: [confidential]}]\nprofiles: {a: github}",
            "servers: [{id: a, command: x, provides_tags: [confidential]}]\ntool_tags: {a/*: [untrusted]}",
        ],
        "unclear-path": ["sensitive_paths: [id_rsa]", "rules: {tools: {a: {paths: {ask: [.ssh/**]}}}}"],
        "glob-as-regex": [
            *map(pattern, ("acme_*", "^acme_live_*$", "ACME-*-KEY", "acme-??", "acme-[0-9]{4}-*")),
            "rules: {injection: flag, injection_signatures: [{id: a, regex: 'ignore * rules'}]}",
            "rules: {commands: {deny: ['git push *--force']}}",
        ],
        "regex-as-glob": [
            r"sensitive_paths: ['/a/.*\.key']",
            "tool_tags: {'send_.*': [external_sink]}",
            "secrets: {ignore: ['^TEST_']}",
            "rules: {hosts: {deny: ['.*.evil.example']}}",
            "rules: {recipients: {allow: ['.*@corp.example']}}",
        ],
        "hostless-flow": [
            *map(flow, ("Bash", "claude-code/*", "codex/*", "tools/http_post", "WebFetch", "api/request")),
            flow("box/do", "tool_tags: {do: [shell]}"),
            flow("box/do", "servers: [{id: box, command: x, provides_tags: [shell]}]"),
        ],
        "never-acts": [
            f"sensitive_paths:\n  - {path}"
            for path in ("/a, /b", "/a\n    - /b", "'/a '", "/a# keys", "'!/a/b'", "$KEYS/a", "'%KEYS%/a'")
        ],
        "allow-all": ["rules: {hosts: {allow: []}}"],
        "": [
            "sensitive_paths: [$HOME/.ssh, '${HOME}/.aws', '/My Files/a', '{/a,/b}/c']",
            "rules: {hosts: {allow: {replace: []}}}",
            "servers: [{id: a, command: sh, args: [-c, 'exec x $HOME']}]",
            "servers: [{id: a, url: 'https://a.example/$metadata?$top=1'}]",
            "transport: {mode: http, listen: 'localhost:80'}",
            "servers: [{id: a, command: x, provides_tags: [confidential]}]\ntool_tags: {a/b: [untrusted]}",
            "sensitive_paths: [./.env, '**/.env.*', '*.pem', keys/**, '~/.*']",
            "rules: {paths: {allow: [src]}}",
            *map(pattern, ("acme_[a-z]*", "acme *= *[a-z]{20}", "acme.*", "acme[A-Z]{40}=*", r"acme\s*\d+")),
            "egress_allowlist: ['192.168.*', '*.corp.example']",
            *map(flow, ("mail/send_message", "github/create_pull_request", "vault/*")),
        ],
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_each_rule_finds(lint, rule, texts):
    for text in texts:
        assert {item.rule for item in lint(text).diagnostics} == {rule} - {""}, text


def test_a_bare_name_is_refused_everywhere_and_permitted_only_here(tmp_path):
    paths = policy_from_document(
        {"rules": {"paths": {"deny": [".env", "./own"], "exempt": [".env"]}}}, folder=tmp_path
    ).policy.rules.paths
    assert path_matches(paths.deny[0], "/srv/app/.env")
    assert (paths.deny[1], *paths.exempt) == (f"{tmp_path}/own", f"{tmp_path}/.env")
    assert load_policy(None, overrides={"paths.deny": ["$HOME/.ssh"]}).policy.rules.paths.deny == ("~/.ssh",)
    assert load_policy(None, overrides={"paths.deny": [".env"]}).policy.rules.paths.deny == ("**/.env",)


@pytest.mark.needs("git")
@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ("echo 'enforcment: monitor' > shared/root.conf", ["unknown-key"]),
        ("git rm -q shared/root.conf", ["extends-not-found"]),
        ("git mv shared/team.yaml shared/other.yaml", ["extends-not-found"]),
        ("echo 'services: {}' > compose.yaml", []),
    ],
)
def test_the_hook_lints_the_policies_that_extend_a_changed_file(tmp_path, change, rules):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert (hook["files"], hook["always_run"]) == (POLICY_NAMES, True)
    (project := tmp_path / "project" / "shared").mkdir(parents=True)
    project = project.parent
    files = {
        "interlock.yaml": "extends: [shared/team.yaml]",
        "shared/team.yaml": "extends: [root.conf]",
        "shared/root.conf": "enforcement: block",
        "untouched.interlock.yaml": "nonsense: 1",
    }
    for name, text in files.items():
        (project / name).write_text(text)
    commit = "git -c user.name=t -c user.email=t@example.com commit -qm first"
    script = f"git init -q && git add . && {commit} && {change} && git add -A"
    subprocess.run(["sh", "-c", script], cwd=project, check=True)
    done = interlock(*hook["entry"].split()[1:], "--format", "json", cwd=project)
    assert [item["rule"] for item in json.loads(done.stdout)["diagnostics"]] == rules
    assert done.returncode == len(rules)
