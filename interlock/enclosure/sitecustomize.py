"""Put on PYTHONPATH inside an enclosure, for any Python 3: libraries use the roots beside this file.

Stripe's SDK, and programs that pass `certifi.where()` to `ssl`, read no variable. Covering each copy of
their roots would miss those that are installed later, and would keep a virtual environment from being
removed.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_ROOTS = os.path.join(_HERE, "roots.pem")
_SETTINGS = {"certifi.core": ("where", lambda: _ROOTS), "stripe": ("ca_bundle_path", _ROOTS)}


class _Finder:
    def find_spec(self, name, path, target=None):  # type: ignore[no-untyped-def]
        if name not in _SETTINGS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_redirect(module):  # type: ignore[no-untyped-def]
                execute(module)
                setattr(module, *_SETTINGS[name])

            spec.loader.exec_module = execute_and_redirect  # type: ignore[method-assign]
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    # The installation's own, which this one hides. `site` takes it calmly if there is none.
    del sys.modules[__name__]
    __import__(__name__)
