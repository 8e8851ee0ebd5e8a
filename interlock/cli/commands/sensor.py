"""`interlock sensor`: the root service for unprivileged `run` and `exec`, or for a node's pods."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from interlock.model.errors import InterlockError


def register(app: typer.Typer) -> None:
    app.command()(sensor)


def sensor(
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A policy file: for where to listen, or with --pods for the pods."),
    ] = None,
    socket: Annotated[str | None, typer.Option(metavar="PATH", help="Where to listen instead.")] = None,
    pods: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="Guard this node's pods that have these labels.")
    ] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --pods: the node's name, if not $NODE_NAME.")
    ] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --pods: use this, and not the service account.")
    ] = None,
    cgroup_root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --pods: look for their cgroups only under DIR.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --pods: write a sealed trace of each into DIR.")
    ] = None,
) -> None:
    """Serve the kernel sensor to the users of this machine, or guard Kubernetes pods. Needs root."""
    if pods is None and (node or kubeconfig or cgroup_root or record):
        raise InterlockError("--node, --kubeconfig, --cgroup-root and --record need --pods.", "Add it.")
    if pods is not None and socket:
        raise InterlockError("--socket does not go with --pods.", "Set sensor.socket in the policy.")
    if pods is None:
        _serve(policy, socket)

    from interlock.lint.warnings import policy_warnings
    from interlock.policy.discovery import find_policy
    from interlock.report.operator import tell_operator
    from interlock.sensor.pods.main import PodOptions, guard_pods
    from interlock.session.runtime import RunOptions

    wanted = PodOptions(pods, node or os.environ.get("NODE_NAME", ""), kubeconfig, cgroup_root)
    _check_machine()
    guard_pods(RunOptions(find_policy(policy, use_cwd=False), record), wanted, tell_operator, policy_warnings)


def _serve(policy: str | None, socket: str | None) -> NoReturn:
    from interlock.model.decision import Notice
    from interlock.policy.discovery import describe_choice
    from interlock.policy.loader import load_policy
    from interlock.report.operator import tell_operator
    from interlock.sensor.loader.interpreter import ENVIRONMENT, loader_command

    path = socket or load_policy(policy).policy.sensor.socket
    _check_machine()
    source = "--socket" if socket else "the preset default" if policy is None else describe_choice(policy)
    tell_operator(Notice("policy", f"Policy: each caller brings its own. The socket is set by {source}."))
    command = loader_command("serve", os.path.abspath(path))
    os.execve(command[0], command, ENVIRONMENT)


def _check_machine() -> None:
    if sys.platform != "linux":
        raise InterlockError("The sensor needs Linux.")
    if os.geteuid() != 0:
        raise InterlockError("The sensor needs root.", "Run `sudo interlock sensor`.")
