"""Run as a script, in an isolated interpreter: `compile`, `attend DESCRIPTOR` or `serve SOCKET`."""

from __future__ import annotations

import importlib.util
import os
import sys


def _import_own_package() -> None:
    """Only `interlock` itself: its neighbours in a virtual environment are built for another Python."""
    folder = os.path.abspath(os.path.join(__file__, "..", "..", ".."))
    spec = importlib.util.spec_from_file_location("interlock", os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules["interlock"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if __name__ == "__main__":
    _import_own_package()
    from interlock.sensor.loader.main import main

    sys.exit(main(*sys.argv[1:]))
