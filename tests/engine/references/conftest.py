import os
import subprocess

import pytest

from interlock.model.events import ServerStart, SessionStart
from interlock.session.facts import with_facts
from tests.support.conversation import Conversation
from tests.support.secrets import make_dotenv, make_secret


class Project(Conversation):
    """A session in a real folder. Nothing is known from the start, and no command is run unless asked."""

    def __init__(self, folder, home, **policy):
        super().__init__(tool_tags={"bash": ["shell"]}, **policy)
        self.folder, self.home, self.events = folder, home, []
        dotenv, self.secrets = make_dotenv()
        self.environment = {"NPM_TOKEN": make_secret("npm-token"), "EDITOR": "vi", "SETTINGS": ".env"}
        self.write(".env", dotenv)
        self.write("notes.txt", "Nothing to see here.\n")
        self.feed(SessionStart(policy=self.policy, user_home=str(home)))
        self.feed(ServerStart(server="tools", cwd=str(folder)))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def feed(self, event):
        if getattr(event, "to", "") == "server":
            event = with_facts(self.engine, event)
        self.events.append((event, decision := self.engine.feed(event)))
        return decision

    def bash(self, command):
        return self.call("bash", {"command": command}, variables=self.environment)

    def run(self, command):
        """Really run a command that stays on this machine, behind the session's back."""
        names = {
            f"GIT_{who}_{what}": "a@b.example"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), **names}
        done = subprocess.run(["bash", "-c", command], cwd=self.folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def do(self, command):
        assert self.bash(command).findings == ()
        self.run(command)

    def refuses(self, command):
        """Returns the finding's message."""
        decision = self.bash(command) if isinstance(command, str) else command
        assert [(one.verdict, one.action) for one in decision.findings] == [("EXFIL", "prevented")]
        shown = repr((decision.findings, decision.activity)).lower()
        assert not any(
            secret[-16:].lower() in shown
            for secret in (*self.secrets.values(), self.environment["NPM_TOKEN"])
        )
        return decision.findings[0].message

    def passes(self, command):
        assert (self.bash(command) if isinstance(command, str) else command).findings == ()


@pytest.fixture
def open_project(tmp_path):
    (tmp_path / "home").mkdir()
    return lambda **policy: Project(tmp_path / "home" / "app", tmp_path / "home", **policy)


@pytest.fixture
def project(open_project):
    return open_project()
