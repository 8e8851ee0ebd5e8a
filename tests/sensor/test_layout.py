"""The C structs against their Python twins, and the loader against the Python that it has."""

import ctypes
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from interlock.sensor import loader as sensor
from interlock.sensor.loader import layout
from interlock.sensor.loader.probes import function_offsets
from interlock.system.bundled import bundled
from tests.sensor.rig import PYTHON

HEADER = re.sub(r"/\*.*?\*/", "", bundled("bpf", "shared.h").read_text(), flags=re.DOTALL)
STRUCTS = {
    name: re.findall(r"(\w+)(?:\[\w+\])?;", body)
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", HEADER, re.S)
}
PACKED = {name: getattr(layout, name.upper()) for name in STRUCTS if name != "group"}
CONSTANTS = [name for name, value in vars(layout).items() if name.isupper() and isinstance(value, int)]


def compile_c(folder, source, *flags):
    (folder / "main.c").write_text(source)
    subprocess.run(["cc", *flags, "-o", folder / "main", folder / "main.c"], check=True)
    return folder / "main"


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    """The values of C expressions, by their text."""
    expressions = [*CONSTANTS, *(f"sizeof(struct {name})" for name in STRUCTS)]
    expressions += [
        f"__builtin_offsetof(struct {name}, {field})" for name in STRUCTS for field in STRUCTS[name]
    ]
    prints = "".join(f'__builtin_printf("%llu\\n", (u64)({expression}));' for expression in expressions)
    source = f'#include "kconfig.h"\n#include "shared.h"\n#include "table.h"\nint main(void) {{ {prints} }}'
    program = compile_c(tmp_path_factory.mktemp("c"), source, "-std=gnu11", f"-I{bundled('bpf')}")
    values = subprocess.run([program], capture_output=True, check=True).stdout.split()
    return dict(zip(expressions, map(int, values), strict=True))


def offsets_in(in_c, name):
    return [in_c[f"__builtin_offsetof(struct {name}, {field})"] for field in STRUCTS[name]]


@pytest.mark.needs("cc")
def test_constants_agree(in_c):
    assert {name: in_c[name] for name in CONSTANTS} == {name: getattr(layout, name) for name in CONSTANTS}


@pytest.mark.needs("cc")
@pytest.mark.parametrize("name", PACKED)
def test_packed_structs_agree(in_c, name):
    codes = re.findall(r"\d*[a-zA-Z]", PACKED[name].format)
    assert [struct.calcsize("=" + "".join(codes[:index])) for index in range(len(codes))] == offsets_in(
        in_c, name
    )
    assert PACKED[name].size == in_c[f"sizeof(struct {name})"]


@pytest.mark.needs("cc")
def test_named_structs_agree(in_c):
    assert list(layout.KernelRecord._fields) == STRUCTS["record"]
    assert [getattr(layout.Group, field).offset for field in STRUCTS["group"]] == offsets_in(in_c, "group")
    assert ctypes.sizeof(layout.Group) == in_c["sizeof(struct group)"]


def test_the_loader_imports_only_the_standard_library():
    modules = [
        f"interlock.sensor.loader.{path.stem}" for path in Path(sensor.__file__).parent.glob("[a-z]*.py")
    ]
    root = str(Path(sensor.__file__).parents[3])
    script = f"import sys; sys.path.append({root!r}); import {', '.join(modules)}"
    python = PYTHON if Path(PYTHON).exists() else sys.executable
    result = subprocess.run([python, "-ISB", "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.needs("cc", "bcc")
def test_functions_are_found_in_a_library_and_a_cut_one_gives_nothing(tmp_path):
    source = 'asm(".text; .globl SSL_write; .type SSL_write, %function; SSL_write: .ascii \\"HERE\\"");'
    library = compile_c(tmp_path, source, "-shared")
    content = library.read_bytes()
    with library.open("r+b") as file:
        assert function_offsets(file.fileno(), (b"SSL_write", b"SSL_write_ex")) == {content.index(b"HERE")}
        assert function_offsets(file.fileno(), (b"write",)) == set()
        for size in range(len(content) // 2, 0, -997):
            file.truncate(size)
            assert function_offsets(file.fileno(), (b"SSL_write",)) == set()
