"""Let a second core do one pass over a large text. The kernels give up the GIL for those."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

LARGE_TEXT = 128 * 1024
"""Below this, starting a thread costs about what it saves."""

Result = TypeVar("Result")


def begin(work: Callable[[bytes], Result], data: bytes) -> Callable[[], Result]:
    """Call what is returned for `work(data)`. It is the same whichever thread did it."""
    if len(data) < LARGE_TEXT:
        return lambda: work(data)
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(data))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        Thread(target=run, daemon=True).start()
    except RuntimeError:  # a limit on threads or on memory
        run()
    return outcome.result
