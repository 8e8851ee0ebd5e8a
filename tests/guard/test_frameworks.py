"""The real LangGraph, OpenAI Agents SDK and Pydantic AI, each with its own fake model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import FRAMEWORKS, ROOT

pytestmark = [
    pytest.mark.needs("frameworks", "root", "unshare"),
    pytest.mark.parametrize("framework", ["langgraph", "openai_agents", "pydantic_ai"]),
]


def run(framework, style, key):
    """With no network, and with Interlock's packages behind the frameworks' own."""
    Path("note").write_text(key)
    paths = [
        *FRAMEWORKS.glob("lib/*/site-packages"),
        ROOT,
        *(each for each in sys.path if "packages" in each),
    ]
    script = Path(__file__).with_name("agents_with_fake_models.py")
    done = subprocess.run(
        ["unshare", "--net", FRAMEWORKS / "bin" / "python", "-P", script, framework, style],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert key not in done.stderr
    return json.loads(done.stdout)


def test_the_model_hears_of_the_refusal_and_the_run_goes_on(framework, key):
    outcome = run(framework, "on_blocked", key)
    read, refused, greeted = outcome["told"]
    assert (read, greeted, outcome["sent"]) == (key, "sent", ["hello"])
    assert refused.startswith("Blocked by Interlock; send_mail was not run. EXFIL")
    assert outcome["schema"]["path"].items() >= {"type": "string", "description": "Where it is."}.items()


def test_blocked_ends_the_run(framework, key):
    outcome = run(framework, "raise", key)
    assert (outcome["sent"], "EXFIL" in outcome["raised"]) == ([], True)
