"""The two build steps that pyproject.toml cannot express."""

import shutil
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

BUNDLED_FOLDERS = ("policies", "schemas", "bpf", "corpus", "deploy/apparmor")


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


NATIVE = Extension(
    "interlock.native._compiled",
    sources=sorted(glob("interlock/native/*.c")),
    depends=[*glob("interlock/native/*.h"), "bpf/table.h"],
    extra_compile_args=["-fvisibility=hidden"],
    optional=True,  # installing needs no compiler; see interlock/native/__init__.py
)

setup(cmdclass={"build_py": BuildWithBundledData}, ext_modules=[NATIVE])
