"""The same scoring, on Dask. Sealed sessions travel sealed, and each worker opens them with its own key."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import interlock
from interlock.model.errors import InterlockError
from interlock.replay.job import Job
from interlock.replay.scoring import Score, score_batch
from interlock.replay.workers import batches_of, in_order
from interlock.trace.inputs import Found
from interlock.trace.session import Problem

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


def score_on_cluster(job: Job, sessions: Iterable[Found], address: str) -> Iterator[Score | Problem]:
    with _connect(address) as client:
        try:
            submit = partial(client.submit, score_batch, job, pure=False)
            yield from in_order(submit, batches_of(sessions), _thread_count(client, address))
        except InterlockError:
            raise
        except Exception as error:  # Dask raises many kinds, and their text may hold a task's arguments
            raise InterlockError(
                f"The cluster at {address} failed ({type(error).__name__}).", f"See its logs. {_INSTALL}"
            ) from None
