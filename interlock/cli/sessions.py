"""Load or score the sessions that a command was given, while stderr shows progress and problems."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from interlock.cli.options import warn
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.values import Json
from interlock.replay.results import Results
from interlock.replay.workers import score_locally, score_on_cluster, usable_cores
from interlock.report.text import console
from interlock.trace.capture.source import CaptureSource
from interlock.trace.inputs import Input, InputKind, find_inputs, read_inputs
from interlock.trace.keys import Keyring
from interlock.trace.session import Problem, RecordedSession


class _Scenarios:
    """Imports the scenario reader only when there is a file for it."""

    suffixes = (".yaml", ".yml")

    def claim(self, files: Sequence[Path]) -> Iterable[Input]:
        if not any(file.suffix.lower() in self.suffixes for file in files):
            return ()
        from interlock.scenarios.loading import ScenarioSource

        return ScenarioSource().claim(files)


def _scenario_settings(exported: Json) -> Callable[[Policy], Policy]:
    from interlock.scenarios.loading import Overlay

    return msgspec.convert(exported, Overlay)


SOURCES: tuple[InputKind, ...] = (_Scenarios(), CaptureSource(_scenario_settings))
"""The kinds of file, besides traces, that hold sessions. Earlier ones choose their files first."""


def tell_problem(problem: Problem) -> None:
    warn(f"{problem.place}: {'error' if problem.incomplete else 'warning'}: {problem.message}")


def loaded_sessions(
    paths: Sequence[Path], keys: Sequence[Path] = (), only_ids: Collection[str] = ()
) -> Iterator[RecordedSession]:
    """Problems go to stderr. Raises InterlockError if there turns out to be no session."""
    keyring, found_any = Keyring(keys), False
    told: tuple[str, str] | None = None
    for found in read_inputs(find_inputs(paths, SOURCES)):
        session = found if isinstance(found, Problem) else found.load(keyring)
        if isinstance(session, Problem):
            if told != (told := (session.file, session.message)):
                tell_problem(session)
        elif not only_ids or session.id in only_ids:
            for problem in session.problems:
                tell_problem(problem)
            found_any = True
            yield session
    if not found_any and only_ids:
        raise InterlockError("No session has that id.", "Leave out --session to see them all.")
    if not found_any:
        raise InterlockError("No session could be read.")


@contextmanager
def _progress_bar(total_bytes: int, results: Results) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.progress import Progress

    # It is redrawn by hand, because workers must not be forked beside a drawing thread.
    with Progress(
        console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Replaying", total=total_bytes or None)
        drawn_at = 0.0

        def advance(done: int) -> None:
            nonlocal drawn_at
            if bar.get_time() - drawn_at > 0.1:
                drawn_at = bar.get_time()
                bar.update(task, completed=done, description=f"Replayed {results.sessions:,}", refresh=True)

        yield advance


def score_paths(results: Results, paths: Sequence[Path], *, jobs: int | None, cluster: str | None) -> None:
    inputs, job = find_inputs(paths, SOURCES), results.plan.job
    with _progress_bar(sum(found.size for found in inputs), results) as advance:
        sessions = read_inputs(inputs, advance)
        if cluster is None:
            scores = score_locally(job, sessions, jobs or usable_cores())
        else:
            scores = score_on_cluster(job, sessions, cluster)
        for score in scores:
            if not isinstance(score, Problem):
                results.add_score(score)
            elif results.add_problem(score):
                tell_problem(score)
