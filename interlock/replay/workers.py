"""Share sessions out among processes, and hand their scores back in order.

One process reads and splits, which is cheap, so even a single gzip file keeps every core busy. Only a few
batches are in flight at once, so memory does not grow with the number of sessions.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Protocol

from interlock.model.errors import InterlockError
from interlock.replay.job import Job
from interlock.replay.scoring import Batch, Score, score_batch
from interlock.trace.inputs import Found
from interlock.trace.session import Problem

BATCH_BYTES = 256 * 1024
BATCH_SESSIONS = 128
BATCHES_PER_WORKER = 4
MAX_BYTES_IN_FLIGHT = 1024 * 1024 * 1024


class _Future(Protocol):
    def result(self) -> list[Score | Problem]: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches_of(sessions: Iterable[Found]) -> Iterator[Batch]:
    batch = Batch()
    for found in sessions:
        batch.items.append(found)
        batch.size += 0 if isinstance(found, Problem) else found.size
        if batch.size >= BATCH_BYTES or len(batch.items) >= BATCH_SESSIONS:
            yield batch
            batch = Batch()
    if batch.items:
        yield batch


def in_order(
    submit: Callable[[Batch], _Future], batches: Iterable[Batch], workers: int
) -> Iterator[Score | Problem]:
    in_flight: deque[tuple[_Future, int]] = deque()
    for batch in batches:
        in_flight.append((submit(batch), batch.size))
        while (
            len(in_flight) > workers * BATCHES_PER_WORKER
            or sum(size for _, size in in_flight) > MAX_BYTES_IN_FLIGHT
        ):
            yield from in_flight.popleft()[0].result()
    while in_flight:
        yield from in_flight.popleft()[0].result()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, once
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _interrupt_once(*_: object) -> None:
    """A second KeyboardInterrupt would break into the pool's shutdown and hang it, so the next one kills."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def score_locally(job: Job, sessions: Iterable[Found], workers: int) -> Iterator[Score | Problem]:
    batches = batches_of(sessions)
    # A small replay ends here and starts no process. In a large one, workers inherit the compiled patterns.
    for batch in batches if workers == 1 else islice(batches, 1):
        yield from score_batch(job, batch)
    opening = list(islice(batches, workers))
    if not opening:
        return
    pool = ProcessPoolExecutor(len(opening), initializer=_start_worker)
    earlier_handler = signal.signal(signal.SIGINT, _interrupt_once)
    try:
        yield from in_order(
            lambda batch: pool.submit(score_batch, job, batch), chain(opening, batches), workers
        )
    except BrokenProcessPool:
        raise InterlockError(
            "A worker process was killed, perhaps for want of memory.", "Try again with fewer --jobs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        signal.signal(signal.SIGINT, earlier_handler)
