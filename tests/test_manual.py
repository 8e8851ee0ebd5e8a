"""The manual's links lead somewhere, and its examples work."""

import re
import subprocess
import sys

import pytest
import yaml

from interlock.policy.loader import load_policy
from interlock.policy.schema import policy_schema
from tests.support.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_policy_examples_are_valid(tmp_path):
    keys = policy_schema()["properties"].keys()
    policies = [
        text for page in PAGES for text in examples(page, "yaml") if yaml.safe_load(text).keys() <= keys
    ]
    assert len(policies) > 10
    for text in policies:
        (tmp_path / "example.yaml").write_text(text)
        load_policy(tmp_path / "example.yaml")


def test_the_python_example_prints_what_it_says():
    [code] = examples(ROOT / "docs" / "architecture.md", "python")
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == code.rpartition("# ")[2]
