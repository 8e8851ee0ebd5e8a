"""A session that knows its own files, and whose policy can be fixed as a user would fix it."""

import yaml

from interlock.engine.engine import Engine
from interlock.model.events import PolicyReload, SessionStart
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import policy_from_document
from tests.support.conversation import Conversation


def session(**policy):
    talk = Conversation(**policy)
    own = {
        "own_keys": ("/h/.il/keys",),
        "own_files": ("/h/.il", "/p/interlock.yaml", ".claude/settings.json"),
    }
    talk.engine = Engine(talk.policy, load_catalog(), as_recorded=True)
    talk.feed(SessionStart(policy=talk.policy, user_home="/h", **own))
    talk.own_files = own["own_files"]
    return talk


def apply_fix(talk, finding, policy, folder):
    """As a user would: a policy that extends the old one, and a reload."""
    (folder / "old.yaml").write_text(yaml.safe_dump(policy))
    fixed = policy_from_document(yaml.safe_load(finding.fix), base=folder / "old.yaml").policy
    talk.feed(PolicyReload(policy=fixed, own_files=talk.own_files))
