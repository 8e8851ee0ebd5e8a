import os
import signal
import subprocess
import sys

import pytest

from interlock.system.pidfd import pidfd_open, pidfd_send_signal


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_handle_signals_its_process_and_nothing_once_that_is_gone():
    with subprocess.Popen(["sleep", "60"]) as process:
        handle = pidfd_open(process.pid)
        pidfd_send_signal(handle, signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        pidfd_send_signal(handle, signal.SIGTERM)
    os.close(handle)
