"""`interlock trace`: import, export, show and label traces, and make their key."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from interlock.cli.options import Keys, Paths, Secrets, SessionIds, tell_if_found
from interlock.model.errors import InterlockError
from interlock.report.text import counted, printable

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="PATH", help="A new file, or a folder for one. Default: stdout."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]


def _target(output: Path | None, default_name: str, inputs: Sequence[Path], *, force: bool) -> Path | None:
    if output is None or str(output) == "-":
        if sys.stdout.isatty():
            raise InterlockError("The output is not for a terminal.", f"Add --output {default_name}.")
        return None
    target = output / default_name if output.is_dir() or not (output.suffix or output.exists()) else output
    if target.is_file() and any(target.samefile(path) for path in inputs if path.is_file()):
        raise InterlockError(f"{target} is one of the inputs.", "Choose another name for the output.")
    if os.path.lexists(target) and not (force and target.is_file()):
        raise InterlockError(
            f"{target} exists already.", "Choose another name, or add --force to replace it."
        )
    return target


def _private_output(target: Path | None) -> AbstractContextManager[BinaryIO]:
    from interlock.system.home import whole_file

    if target is None:
        return nullcontext(sys.stdout.buffer)
    return whole_file(target, "Free some space, or choose another folder.")


def _tell_done(what: str, target: Path | None, how: str) -> None:
    text = printable(f"{what} to {target or 'stdout'}, {how}.")
    print(text, file=sys.stdout if target else sys.stderr)


def import_logs(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Logs, or folders of them. - reads standard input.", readable=False
        ),
    ],
    output: Output = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Write a plain trace, secrets and all.")] = False,
    force: Force = False,
) -> None:
    """Turn Claude Code transcripts, and OpenAI- or Anthropic-style message logs, into a sealed trace."""
    from interlock.cli.sessions import tell_problem
    from interlock.trace.importers.history import trace_lines
    from interlock.trace.importers.logs import find_logs, read_logs
    from interlock.trace.keys import recording_key
    from interlock.trace.session import Problem

    files, target = find_logs(paths), _target(output, "imported.jsonl", paths, force=force)
    key = None if reveal else recording_key()
    ids: Counter[str] = Counter()
    calls = errors = 0
    with _private_output(target) as file:
        for found in read_logs(files, paths):
            if isinstance(found, Problem):
                tell_problem(found)
                errors += found.incomplete
                continue
            ids[found.id] += 1
            calls += found.calls
            file.writelines(
                trace_lines(found, found.id if ids[found.id] == 1 else f"{found.id}#{ids[found.id]}", key)
            )
        if not ids:
            raise (
                typer.Exit(2)
                if errors
                else InterlockError("No tool calls were found, so nothing was written.")
            )
    done = f"Imported {counted(ids.total(), 'session')} and {counted(calls, 'call')}"
    _tell_done(done, target, "with secrets in the clear" if reveal else "sealed")
    if errors:
        raise typer.Exit(1)


def export(
    paths: Paths,
    output: Output = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Include the payloads, secrets and all.")] = False,
    sessions: SessionIds = None,
    keys: Keys = None,
    force: Force = False,
) -> None:
    """Write sessions as a packet capture for Wireshark. Payloads are left out unless you add --reveal."""
    from interlock.cli.sessions import loaded_sessions
    from interlock.trace.capture.writer import write_session

    target = _target(output, "exported.pcap", paths, force=force)
    loaded = loaded_sessions(paths, keys or (), sessions or ())
    first, count = next(loaded), 0
    with _private_output(target) as file:
        for session in chain([first], loaded):
            write_session(file, session, reveal=reveal)
            count += 1
    how = "with secrets in the clear" if reveal else "without payloads"
    _tell_done(f"Exported {counted(count, 'session')}", target, how)


NO_LABEL = "none"


class TraceFormat(StrEnum):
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
    output_format: Annotated[
        TraceFormat, typer.Option("--format", help="What to write to stdout.")
    ] = TraceFormat.TEXT,
    keys: Keys = None,
) -> None:
    """Print each session's timeline, with secrets masked."""
    from interlock.cli.sessions import loaded_sessions
    from interlock.policy.loader import find_policy
    from interlock.replay.plan import make_plan
    from interlock.replay.timeline import timeline_of
    from interlock.report.replay.as_text import print_timelines, timelines_as_json

    plan = make_plan(chosen := find_policy(policy, use_cwd=True), secrets=secrets or ())
    tell_if_found(plan.policy, chosen)
    loaded = loaded_sessions(paths, keys or (), sessions or ())
    # Nothing is printed until there is a session to print.
    timelines = (
        timeline_of(one, plan.job, rescore=bool(policy or secrets)) for one in chain([next(loaded)], loaded)
    )
    if output_format is TraceFormat.JSON:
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


trace_app = typer.Typer(no_args_is_help=True, help="Show, label and convert traces, and make their key.")
for command in (show, label, keygen):
    trace_app.command()(command)
trace_app.command("import")(import_logs)
trace_app.command()(export)
