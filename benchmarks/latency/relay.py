"""The unit of measure: two threads that parse each line as JSON and pass it on."""

import json
import subprocess
import sys
import threading
from typing import IO


def pump(source: IO[bytes], target: IO[bytes]) -> None:
    for line in source:
        json.loads(line)
        target.write(line)
        target.flush()
    target.close()


server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
threading.Thread(target=pump, args=(sys.stdin.buffer, server.stdin), daemon=True).start()
pump(server.stdout, sys.stdout.buffer)
