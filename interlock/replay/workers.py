"""Share sessions out among processes or a Dask cluster, and hand the results back in order.

One process reads and splits, which is cheap, so even a single gzip file keeps every core busy. Only a
few batches are in flight at once, so memory does not grow with the number of sessions. Sealed sessions
travel sealed, and each Dask worker opens them with its own key.
"""

import multiprocessing
import os
import re
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import chain, islice
from typing import Any, Protocol, TypeAlias, TypeVar

import interlock
from interlock.model.errors import InterlockError
from interlock.replay.scoring import Batch
from interlock.trace.inputs import Found
from interlock.trace.reader import SessionText
from interlock.trace.session import Problem

BATCH_BYTES = 256 * 1024
BATCH_SESSIONS = 128
BATCHES_PER_WORKER = 4
MAX_BYTES_IN_FLIGHT = 1024 * 1024 * 1024


Result = TypeVar("Result")
Work: TypeAlias = Callable[[Batch], list[Result]]
"""It must be picklable."""


class _Future(Protocol[Result]):
    def result(self) -> list[Result]: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches_of(sessions: Iterable[Found]) -> Iterator[Batch]:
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
    submit: Callable[[Batch], _Future[Result]], batches: Iterable[Batch], workers: int
) -> Iterator[Result]:
    # A batch is kept until its result is in, because a worker reads a long session from its spool.
    in_flight: deque[tuple[_Future[Result], Batch]] = deque()
    for batch in batches:
        in_flight.append((submit(batch), batch))
        while (
            len(in_flight) > workers * BATCHES_PER_WORKER
            or sum(batch.size for _, batch in in_flight) > MAX_BYTES_IN_FLIGHT
        ):
            yield from in_flight[0][0].result()
            in_flight.popleft()
    while in_flight:
        yield from in_flight[0][0].result()
        in_flight.popleft()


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


def run_locally(work: Work[Result], sessions: Iterable[Found], workers: int) -> Iterator[Result]:
    batches = _batches_of(sessions)
    # A small replay ends here and starts no process. In a large one, workers inherit the compiled patterns.
    for batch in batches if workers == 1 else islice(batches, 1):
        yield from work(batch)
    opening = list(islice(batches, workers))
    if not opening:
        return
    pool = ProcessPoolExecutor(len(opening), initializer=_start_worker)
    earlier_handler = signal.signal(signal.SIGINT, _interrupt_once)
    try:
        yield from in_order(lambda batch: pool.submit(work, batch), chain(opening, batches), workers)
    except BrokenProcessPool:
        raise InterlockError(
            "A worker process was killed, perhaps for want of memory.", "Try again with fewer --jobs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        signal.signal(signal.SIGINT, earlier_handler)


CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 30
_ADDRESS = re.compile(r"(?:\w+://)?(?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?")
_START = "Start one with `dask scheduler`, and give the address it prints, such as tcp://127.0.0.1:8786."
_INSTALL = f"Install interlock[cluster] {interlock.__version__} on the scheduler and on every worker."


def _connect(address: str) -> Any:
    if not _ADDRESS.fullmatch(address):
        raise InterlockError(f"--cluster takes a scheduler's address, not {address}.", _START)
    try:
        import distributed
    except ImportError:
        raise InterlockError(
            "--cluster needs Dask.", "Add it to Interlock's environment: pip install 'dask[distributed]'"
        ) from None
    connect: Any = distributed.Client
    try:
        return connect(address, timeout=CONNECT_SECONDS, set_as_default=False, name="interlock-replay")
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InterlockError(f"No Dask scheduler answers at {address}.", _START) from None


def _worker_version() -> str:
    return interlock.__version__


def _thread_count(client: Any, address: str) -> int:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except TimeoutError:
        raise InterlockError(
            f"The scheduler at {address} has no workers.", f"Start some with `dask worker {address}`."
        ) from None
    # Another version could score differently, and nothing in the report would show it.
    if set(client.run(_worker_version, on_error="return").values()) != {interlock.__version__}:
        raise InterlockError("A worker lacks Interlock, or has another version.", _INSTALL)
    return int(sum(client.nthreads().values()))


def _self_contained(sessions: Iterable[Found]) -> Iterator[Found]:
    for found in sessions:
        if isinstance(found, SessionText):
            found.lines.load_whole()
        yield found


def run_on_cluster(work: Work[Result], sessions: Iterable[Found], address: str) -> Iterator[Result]:
    with _connect(address) as client:
        try:
            submit = partial(client.submit, work, pure=False)
            yield from in_order(
                submit, _batches_of(_self_contained(sessions)), _thread_count(client, address)
            )
        except InterlockError:
            raise
        except Exception as error:  # Dask raises many kinds, and their text may hold a task's arguments
            raise InterlockError(
                f"The cluster at {address} failed ({type(error).__name__}).", f"See its logs. {_INSTALL}"
            ) from None
