"""Score what `interlock replay` was given, while stderr shows progress and problems."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from interlock.cli.sessions import SOURCES, tell_problem
from interlock.replay.results import Results
from interlock.replay.workers import score_locally, usable_cores
from interlock.report.text import console
from interlock.trace.inputs import find_inputs, read_inputs
from interlock.trace.session import Problem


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
            from interlock.replay.cluster import score_on_cluster

            scores = score_on_cluster(job, sessions, cluster)
        for score in scores:
            if not isinstance(score, Problem):
                results.add_score(score)
            elif results.add_problem(score):
                tell_problem(score)
