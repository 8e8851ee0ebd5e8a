"""Commands of the servers that tests run, and policies that list them."""

import json
import sys
from pathlib import Path

from tests.support.needs import NODE_MODULES

FOLDER = Path(__file__).parent


def fixture(*options):
    """The quick stdio server in fixture.py, which lists its tools and options."""
    return [sys.executable, "-I", "-S", str(FOLDER / "fixture.py"), *map(str, options)]


def npm_server(name, *arguments):
    """`filesystem`, `everything` or `memory`. Needs "node"."""
    script = NODE_MODULES / "@modelcontextprotocol" / f"server-{name}" / "dist" / "index.js"
    return ["node", str(script), *map(str, arguments)]


def entry(server_id, argv, **settings):
    """An item of a policy's `servers`."""
    return {"id": server_id, "command": argv[0], "args": argv[1:], **settings}


def write_policy(folder, **document):
    path = folder / "policy.yaml"
    path.write_text(json.dumps(document, indent=1))
    return path


def logged(path):
    """The messages that a fixture server with `--log PATH` has received."""
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
