"""`interlock trace import` and `interlock trace export`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from interlock.cli.trace_options import Keys, Paths, SessionIds
from interlock.model.errors import InterlockError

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


@contextmanager
def _private_output(target: Path | None) -> Iterator[BinaryIO]:
    """A file for this user alone, which appears only once it is whole."""
    from interlock.system.home import make_private_folder, open_private

    if target is None:
        yield sys.stdout.buffer
        return
    draft = make_private_folder(target.parent) / f".{target.name}.{os.urandom(6).hex()}"
    try:
        with open(open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
            yield file
        os.replace(draft, target)
    except OSError as error:
        raise InterlockError(
            f"Cannot write {target}: {error.strerror}.", "Free some space, or choose another folder."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _tell_done(what: str, target: Path | None, how: str) -> None:
    from interlock.report.text import printable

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
    from interlock.report.replay.wording import counted
    from interlock.trace.importers.logs import find_logs, read_logs
    from interlock.trace.importers.writing import trace_lines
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
    from interlock.report.replay.wording import counted
    from interlock.trace.capture.exporting import write_session

    target = _target(output, "exported.pcap", paths, force=force)
    loaded = loaded_sessions(paths, keys or (), sessions or ())
    first, count = next(loaded), 0
    with _private_output(target) as file:
        for session in chain([first], loaded):
            write_session(file, session, reveal=reveal)
            count += 1
    how = "with secrets in the clear" if reveal else "without payloads"
    _tell_done(f"Exported {counted(count, 'session')}", target, how)


def register(trace_app: typer.Typer) -> None:
    trace_app.command("import")(import_logs)
    trace_app.command()(export)
