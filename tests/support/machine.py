"""The environment that the tests were started in, kept for the package installers alone.

Interlock learns the credentials in its environment and its user's home, so it must never get this one.
"""

import os

INSTALLER_ENVIRONMENT = dict(os.environ)
_HARMLESS = ("PATH", "LANG", "TERM", "TMPDIR", "LD_PRELOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS", "PYTHONMALLOC")


def leave_the_machines_environment():
    for name in list(os.environ):
        if name not in _HARMLESS and not name.startswith(("INTERLOCK_TEST_", "PYTEST_")):
            del os.environ[name]
