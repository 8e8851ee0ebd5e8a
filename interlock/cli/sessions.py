"""Load or score the sessions that a command was given, while stderr shows progress and problems."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec

from interlock.cli.options import warn
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.values import Json
from interlock.replay.results import Results
from interlock.replay.scoring import for_each_session, score_session
from interlock.replay.workers import Result, run_locally, run_on_cluster, usable_cores
from interlock.report.text import console
from interlock.trace.capture.source import CaptureSource
from interlock.trace.inputs import Found, Input, InputKind, find_inputs, read_inputs
from interlock.trace.keys import Keyring
from interlock.trace.session import Problem, RecordedSession, Replayable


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
def _progress_bar(total_bytes: int, sessions: Callable[[], int]) -> Iterator[Callable[[int], None]]:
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
                bar.update(task, completed=done, description=f"Replayed {sessions():,}", refresh=True)

        yield advance


class Sessions:
    """The sessions at some paths, to be shared out among workers once, or with `again`, many times."""

    def __init__(
        self,
        paths: Sequence[Path],
        keyring: Keyring,
        *,
        jobs: int | None,
        cluster: str | None,
        again: bool = False,
    ) -> None:
        self._inputs = find_inputs(paths, SOURCES)
        self._keyring, self._jobs, self._cluster = keyring, jobs or usable_cores(), cluster
        is_piped = not all(file.is_file() for one in self._inputs for file in one.files)
        self._kept: list[Found] | None = list(read_inputs(self._inputs)) if again and is_piped else None

    def each(
        self, work: Callable[[Replayable], Result], only: Collection[int] | None = None
    ) -> Iterator[tuple[Result | None, Sequence[Problem]]]:
        """In order. `only` picks items by their place in an earlier pass."""
        done, task = 0, partial(for_each_session, work, self._keyring)
        with _progress_bar(sum(found.size for found in self._inputs), lambda: done) as advance:
            found: Iterable[Found] = read_inputs(self._inputs, advance) if self._kept is None else self._kept
            if only is not None:
                found = (one for place, one in enumerate(found) if place in only)
            if self._cluster is None:
                results = run_locally(task, found, self._jobs)
            else:
                results = run_on_cluster(task, found, self._cluster)
            for result in results:
                done += 1
                yield result


def score_paths(results: Results, paths: Sequence[Path], *, jobs: int | None, cluster: str | None) -> None:
    job = results.plan.job
    sessions = Sessions(paths, job.keyring, jobs=jobs, cluster=cluster)
    for score, problems in sessions.each(partial(score_session, job=job)):
        for problem in filter(results.add_problem, problems):
            tell_problem(problem)
        if score:
            results.add_score(score)
