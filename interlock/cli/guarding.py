"""The commands that guard an agent: `run`, `exec`, `hook` and `sensor`, with `scope` and `pins`.

`hook` is here for its help and its usage errors. `entry` takes a well-formed call past this file.
"""

import gc
import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from interlock import native
from interlock.cli.options import Home, PolicyName
from interlock.model.errors import InterlockError
from interlock.report.text import printable
from interlock.scope.place import DEFAULT_SCOPE, is_enclosed

ScopeName = Annotated[
    str | None,
    typer.Option("--scope", metavar="NAME", help="Share taint with the members of NAME. Default: default."),
]
NoScope = Annotated[bool, typer.Option("--no-scope", help="Keep taint in this process's memory alone.")]
Confine = Annotated[
    Literal["auto", "enclosure", "none"],
    typer.Option(help="Whether to run in an enclosure, whose only way out is Interlock's gateway."),
]
SensorMode = Annotated[
    Literal["auto", "required", "disabled"],
    typer.Option(help="Whether the kernel sensor watches. With auto, only where there is no enclosure."),
]


def chosen_scope(scope: str | None, no_scope: bool) -> str | None:
    if no_scope and scope is not None:
        raise InterlockError("--scope and --no-scope contradict each other.", "Give only one.")
    return None if no_scope else DEFAULT_SCOPE if scope is None else scope


def _cell(values: Iterable[object]) -> str:
    return ",".join(sorted({str(value) for value in values if value})) or "-"


def list_scopes() -> None:
    """Show the scopes that have members or hold secrets."""
    from interlock.scope.control import scopes_in_use

    scopes = scopes_in_use()
    if not scopes:
        print("No scope is in use.", file=sys.stderr)
        return
    rows = [("NAME", "PID", "SECRETS", "MEMBERS", "SERVERS", "POLICY", "RECORDING")]
    rows += [
        (
            name,
            _cell(member.pid for member in members if member.serves_hooks),
            "(in a store)" if in_fleet else "(unreadable)" if secrets is None else str(secrets),
            str(len(members)),
            _cell(server for member in members for server in member.servers),
            _cell(member.policy for member in members),
            _cell(member.record_dir for member in members),
        )
        for name, (secrets, members, in_fleet) in scopes.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


def stop(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The scope's name.")],
    forget: Annotated[
        bool, typer.Option("--forget", help="Also forget its taint, in running members too.")
    ] = False,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --forget: the policy that sets scope.store.")
    ] = None,
) -> None:
    """End the processes that serve a scope's hooks. Its taint is kept, and the next hook starts one."""
    from interlock.model.operations import Scope
    from interlock.policy.loader import load_policy
    from interlock.scope.control import stop_scope

    stopped = stop_scope(name, load_policy(policy).policy.scope if policy else Scope(), forget=forget)
    state = "Stopped the scope {}." if stopped else "The scope {} had no process to stop."
    print(state.format(name), "Its taint is forgotten." if forget else "Its taint is kept.")


def serve_hooks(name: str, policy: str, record: str) -> None:
    """What a hook runs to start its daemon."""
    from interlock.hooks import daemon
    from interlock.report.operator import render

    daemon.serve(name, policy, record, render)


scope_app = typer.Typer(
    no_args_is_help=True, help="List scopes, stop their processes, or forget their taint."
)
scope_app.command("list")(list_scopes)
scope_app.command()(stop)
scope_app.command(hidden=True)(serve_hooks)


def run(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A server to wrap, in place of the policy's servers."),
    ] = None,
    policy: PolicyName = None,
    record: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a sealed trace into DIR.")] = None,
    scope: ScopeName = None,
    no_scope: NoScope = False,
    confine: Confine = "auto",
    sensor: SensorMode = "auto",
    name: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The id of the wrapped server, or of the one to run alone."),
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Hand this variable on to the servers. Repeatable."),
    ] = None,
    url_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="Wrap the remote server whose URL is in this variable.")
    ] = None,
    header_env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER=NAME", help="Send it a header whose value is in a variable. Repeatable."
        ),
    ] = None,
    home: Home = None,
) -> None:
    """Guard MCP servers: check every message between them and a client."""
    from interlock.enclosure.launcher import open_launchers
    from interlock.hooks.relay import policy_source
    from interlock.lint.warnings import policy_warnings
    from interlock.policy.loader import find_policy
    from interlock.proxy.main import run_proxy
    from interlock.report.operator import tell_operator
    from interlock.session.runtime import RunOptions
    from interlock.session.servers import Wrapped

    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    source = policy_source(policy) if is_enclosed() else find_policy(policy, use_cwd=False)
    options = RunOptions(source, record, chosen_scope(scope, no_scope))
    wrapped = Wrapped(
        tuple(command or ()), name or "", tuple(pass_env or ()), url_env or "", tuple(header_env or ())
    )
    run_proxy(options, wrapped, partial(open_launchers, confine, sensor), tell_operator, policy_warnings)


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
    policy: PolicyName = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a sealed trace into DIR, and with the sensor a pcap."),
    ] = None,
    scope: ScopeName = None,
    no_scope: NoScope = False,
    confine: Confine = "auto",
    sensor: SensorMode = "auto",
    linger: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long its last processes may outlive the command."),
    ] = 5.0,
) -> None:
    """Run a command, and stop any secret that it or its children try to send."""
    # Start-up makes little garbage, and looking for it takes a tenth of the time.
    gc.disable()
    from interlock.enclosure.execute import Job, run_job
    from interlock.policy.loader import find_policy
    from interlock.report.operator import tell_operator
    from interlock.session.runtime import RunOptions

    options = RunOptions(find_policy(policy, use_cwd=False), record, chosen_scope(scope, no_scope))
    raise typer.Exit(run_job(Job(command, confine, sensor, linger), options, tell_operator))


def hook(
    client: Annotated[
        Literal["claude-code", "codex", "gemini", "cursor", "copilot"],
        typer.Argument(help="The client whose event is on stdin."),
    ],
    policy: PolicyName = None,
    scope: ScopeName = None,
    home: Annotated[str | None, typer.Option(metavar="DIR", help="Use DIR as INTERLOCK_HOME.")] = None,
    record: Annotated[str | None, typer.Option(metavar="DIR", help="Write a sealed trace into DIR.")] = None,
) -> None:
    """Guard a client's built-in tools: judge one hook event. Exits 2 if it cannot."""
    from interlock.hooks.relay import relay

    relay(client, policy, scope, home, record)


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
    from interlock.policy.loader import find_policy
    from interlock.report.operator import tell_operator
    from interlock.sensor.pods.node import PodOptions, guard_pods
    from interlock.session.runtime import RunOptions

    wanted = PodOptions(pods, node or os.environ.get("NODE_NAME", ""), kubeconfig, cgroup_root)
    _check_machine()
    guard_pods(RunOptions(find_policy(policy, use_cwd=False), record), wanted, tell_operator, policy_warnings)


def _serve(policy: str | None, socket: str | None) -> NoReturn:
    from interlock.model.decision import Notice
    from interlock.policy.loader import describe_choice, load_policy
    from interlock.report.operator import tell_operator
    from interlock.sensor.loader.image import ENVIRONMENT, loader_command

    path = socket or load_policy(policy).policy.sensor.socket
    _check_machine()
    source = "--socket" if socket else "the preset default" if policy is None else describe_choice(policy)
    tell_operator(Notice("policy", f"Policy: each caller brings its own. The socket is set by {source}."))
    if not native.IS_COMPILED:
        tell_operator(Notice("speed", native.FALLBACK_NOTICE))
    command = loader_command("serve", os.path.abspath(path))
    os.execve(command[0], command, ENVIRONMENT)


def _check_machine() -> None:
    if sys.platform != "linux":
        raise InterlockError("The sensor needs Linux.")
    if os.geteuid() != 0:
        raise InterlockError("The sensor needs root.", "Run `sudo interlock sensor`.")


def accept(
    server: Annotated[str, typer.Argument(metavar="SERVER", help="The server's id.")],
    tools: Annotated[
        list[str] | None, typer.Argument(metavar="[TOOL]...", help="By default, all that have changed.")
    ] = None,
    home: Home = None,
) -> None:
    """Accept the definitions that a server last listed, in place of the pinned ones."""
    from interlock.proxy.pins import PinStore

    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    if not (count := PinStore(server).accept(tools or ())):
        raise InterlockError(
            f"No such change is waiting for the server {server!r}.",
            "Use the names that `interlock run` printed, and give --home if it had one.",
        )
    print(printable(f"Accepted {count} changed tool{'s' * (count > 1)} of {server!r}."))


pins_app = typer.Typer(no_args_is_help=True, help="Accept tool definitions that have changed.")
pins_app.command()(accept)
