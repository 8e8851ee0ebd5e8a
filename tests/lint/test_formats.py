import json
from pathlib import Path

import jsonschema
import pytest

from interlock.policy.loader import PolicyError, load_policy
from interlock.report.lint import FORMATS
from tests.support.command import interlock
from tests.support.needs import NODE_MODULES
from tests.support.secrets import make_secret

FAULTY = "enforcment: monitor\ntool_tags:\n  send_email: [local]\n"


def test_text_underlines_the_fault_and_an_unopened_file_does_not_hide_it(lint):
    lint(FAULTY)
    assert interlock("lint", "interlock.yaml").returncode == 1
    result = interlock("lint", "missing.yaml", ".", "interlock.yaml")
    assert result.returncode == 2
    assert "missing.yaml" in result.stderr
    assert "is a folder" in result.stderr
    assert "  3 |   send_email: [local]\n    |                ^^^^^\n" in result.stdout


def test_a_good_policy_prints_nothing(lint):
    lint("enforcement: monitor")
    result = interlock("lint", "interlock.yaml")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.needs("node")
def test_sarif_is_valid(lint):
    schema = NODE_MODULES / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    lint(FAULTY)
    log = json.loads(interlock("lint", "interlock.yaml", "missing.yaml", "--format", "sarif").stdout)
    jsonschema.validate(log, json.loads(schema.read_bytes()))
    assert [result["level"] for result in log["runs"][0]["results"]] == ["error", "warning"]


def test_a_key_cannot_forge_an_annotation(lint):
    (line,) = FORMATS["github"](lint('"a\\n::error::b%": 1')).splitlines()
    assert line.startswith("::error file=interlock.yaml,line=1,col=1,")


@pytest.mark.parametrize("kind", ["stripe-key", "github-token"])
@pytest.mark.parametrize(
    "template",
    [
        "servers: [{id: a, comand: x, env: {TOKEN: SECRET}}]",
        "servers: [{id: a, command: x, args: [--api-key, SECRET, no]}]",
        "servers: [{id: a, url: 'https://u:SECRET@a.example', oops: 1}]",
        "servers: [{id: a, env: {TOKEN: SECRET",
        "enforcement: SECRET",
        "SECRET: 1",
        "oops: 1  # SECRET",
        "extends: [SECRET]",
    ],
)
def test_a_secret_is_masked_everywhere(lint, kind, template):
    secret = make_secret(kind)
    result = lint(template.replace("SECRET", secret))
    assert result.diagnostics
    outputs = [render(result) for render in FORMATS.values()]
    try:
        load_policy(Path("interlock.yaml"))
    except PolicyError as error:
        outputs.append(str(error))
    assert not [output for output in outputs if secret[-16:] in output]
