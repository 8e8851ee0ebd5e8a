"""The loader's three jobs."""

from __future__ import annotations

import json
import signal
import socket
import sys

from interlock.model.errors import InterlockError

COULD_NOT_RUN = 2


def main(job: str, argument: str = "") -> int:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # As an exception, so that cgroups are cleaned up on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        if job == "compile":
            from interlock.sensor.loader.compiler import compile_image

            json.dump(compile_image(), sys.stdout)
        elif job == "attend":
            from interlock.sensor.loader.service import attend

            attend(socket.socket(fileno=int(argument)))
        else:
            from interlock.sensor.loader.service import serve

            serve(argument)
    except InterlockError as error:
        print(f"interlock: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return 0
    return 0
