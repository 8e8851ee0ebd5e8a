"""`interlock trace`."""

import sys
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from interlock.cli import trace_exchange
from interlock.cli.own_log import tell_if_found
from interlock.cli.trace_options import Keys, Paths, Secrets, SessionIds
from interlock.model.errors import InterlockError
from interlock.report.text import printable

NO_LABEL = "none"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def show(
    paths: Paths,
    sessions: SessionIds = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Show this policy's decisions, not the live ones.")
    ] = None,
    secrets: Secrets = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten arguments and results.")] = False,
    output_format: Annotated[Format, typer.Option("--format", help="What to write to stdout.")] = Format.TEXT,
    keys: Keys = None,
) -> None:
    """Print each session's timeline, with secrets masked."""
    from interlock.cli.sessions import loaded_sessions
    from interlock.policy.discovery import find_policy
    from interlock.replay.plan import make_plan
    from interlock.replay.timeline import timeline_of
    from interlock.report.replay.timeline import print_timelines, timelines_as_json

    plan = make_plan(chosen := find_policy(policy, use_cwd=True), secrets=secrets or ())
    tell_if_found(plan.policy, chosen)
    loaded = loaded_sessions(paths, keys or (), sessions or ())
    # Nothing is printed until there is a session to print.
    timelines = (
        timeline_of(one, plan.job, rescore=bool(policy or secrets)) for one in chain([next(loaded)], loaded)
    )
    if output_format is Format.JSON:
        sys.stdout.writelines(timelines_as_json(timelines))
    else:
        print_timelines(timelines, full=full)


def label(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH... LABEL", help="Traces or folders, and benign, malicious, gap or none."
        ),
    ],
    sessions: SessionIds = None,
) -> None:
    """Label sessions. Only their header lines change, so no key is needed."""
    from interlock.report.replay.wording import counted
    from interlock.trace.inputs import find_files
    from interlock.trace.labelling import label_trace
    from interlock.trace.session import LABELS

    known = (*LABELS, NO_LABEL)
    if words[-1].lower() not in known:
        words = [*words[1:], words[0]]
    *paths, chosen = words
    if not paths or chosen.lower() not in known:
        raise InterlockError(
            "Give the traces, and one label: benign, malicious, gap or none.",
            "For example: interlock trace label traces/ benign",
        )
    wanted = LABELS.get(chosen.lower())
    unseen = set(sessions or ())
    failures = []
    for file in find_files(list(map(Path, paths))):
        try:
            labelled = label_trace(file, wanted, sessions or ())
        except InterlockError as error:
            failures.append(str(error))
            continue
        if labelled:
            print(printable(f"{file}: {counted(len(labelled), 'session')} now {wanted or 'unlabelled'}"))
            unseen.difference_update(labelled)
    if unseen:
        failures.append(f"No session has the id {min(unseen)}. `interlock trace show` lists them.")
    if failures:
        raise InterlockError("\n".join(failures))


def keygen(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to put it. Default: the per-user folder."),
    ] = None,
) -> None:
    """Make the key pair that seals recordings. An existing key is never replaced."""
    from interlock.system.home import keys_folder
    from interlock.trace.keys import KEY_VARIABLE, PRIVATE_NAME, PUBLIC_NAME, ensure_key_pair, key_id

    folder = output or keys_folder()
    private, public = folder / PRIVATE_NAME, folder / PUBLIC_NAME
    existed = private.exists() or public.exists()
    identity = key_id(ensure_key_pair(folder))
    print(f"{'Kept the existing' if existed else 'Made'} key {identity}.")
    print(printable(f"  public:  {public}"))
    print(
        printable(f"  private: {private if private.exists() else 'not on this host, which can only record'}")
    )
    print(f"A host that records needs only the public key. Name it there in {KEY_VARIABLE}.")
    print("Back up the private key. Without it, no recording can be read.")


def register(app: typer.Typer) -> None:
    trace_app = typer.Typer(no_args_is_help=True, help="Show, label and convert traces, and make their key.")
    for command in (show, label, keygen):
        trace_app.command()(command)
    trace_exchange.register(trace_app)
    app.add_typer(trace_app, name="trace")
