"""Watch the processes that a drill started, and the log that they leave."""

import contextlib
import os
from pathlib import Path

import psutil

from tests.support.client import wait_until
from tests.support.command import interlock

MIB = 1 << 20


def family(process):
    """All that runs below a process right now."""
    try:
        return psutil.Process(process.pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def wait_until_gone(processes):
    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    wait_until(lambda: not any(map(is_running, processes)))


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def verified_audit_log():
    log = Path(os.environ["INTERLOCK_HOME"], "audit.jsonl")
    done = interlock("audit", "verify", log)
    assert done.returncode == 0, done.stdout + done.stderr
    return log


def footprint(process):
    """Resident MiB, and open descriptors."""
    meter = psutil.Process(process.pid)
    return round(meter.memory_info().rss / MIB, 1), meter.num_fds()
