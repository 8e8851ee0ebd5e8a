"""The two build steps that pyproject.toml cannot express."""

import shutil
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

BUNDLED_FOLDERS = ("policies", "schemas", "bpf", "corpus")


class BuildWithBundledData(build_py):
    """Copy the top-level data folders into the wheel, where `interlock.system.bundled` looks."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        target = Path(self.build_lib, "interlock", "_bundled")
        shutil.rmtree(target, ignore_errors=True)
        for folder in BUNDLED_FOLDERS:
            shutil.copytree(folder, target / folder)


def accelerators() -> list[Extension]:
    """Every C file has a Python twin, so a machine with no compiler still installs."""
    headers = [str(header) for header in sorted(Path("interlock").rglob("*.h"))]
    return [
        Extension(".".join(source.with_suffix("").parts), [str(source)], depends=headers, optional=True)
        for source in sorted(Path("interlock").rglob("*.c"))
    ]


setup(cmdclass={"build_py": BuildWithBundledData}, ext_modules=accelerators())
