"""The cache of kernels, on a package of the tests' own. Importing it afresh stands for a new process."""

import errno
import importlib
import sys
from pathlib import Path

import pytest
from numba.core import config

from rlrun.core.kernels import cache as kernel_cache

FILES = {
    "__init__.py": "",
    "numbers.py": "import numpy as np\nRATES = (2, 3)\nTABLE = np.array([10, 20])\nOFFSET = 100\n",
    "steps.py": """
from rlrun.core.kernels.jit import intrinsic, lean_kernel

def emit(builder, a, b):
    return builder.add(a, b)

@intrinsic
def combine(typing, a, b):
    return a(a, b), lambda context, builder, signature, values: emit(builder, *values)

@lean_kernel
def shifted(x):
    return combine(x, 1000)
""",
    "main.py": """
from rlrun.core.kernels.jit import lean_kernel
from . import numbers
from .numbers import RATES, TABLE
from .steps import shifted

@lean_kernel
def formula(x):
    return shifted(x * RATES[0]) + TABLE[1] + numbers.OFFSET

@lean_kernel
def twice(x):
    return x + x
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "cached_kernels"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    kernel_cache._say_that_nothing_is_kept.cache_clear()
    return folder


def call(name, argument):
    """Return a kernel's result in a new process, and whether it came from the cache."""
    for module in [module for module in sys.modules if module.startswith("cached_kernels")]:
        del sys.modules[module]
    kernel_cache._file_checksum.cache_clear()
    kernel = getattr(importlib.import_module("cached_kernels.main"), name)
    return kernel(argument), bool(kernel.stats.cache_hits)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_an_edit_of_anything_that_a_kernel_uses_recompiles_it(package):
    assert [call("formula", 1), call("formula", 1)] == [(1122, False), (1122, True)]
    files = set(package.rglob("*.nbc"))
    for file, old, new, expected in [
        ("numbers.py", "(2, 3)", "(5, 3)", 1125),
        ("numbers.py", "20]", "30]", 1135),
        ("numbers.py", "100", "200", 1235),
        ("steps.py", "1000", "2000", 2235),
        ("steps.py", "builder.add", "builder.mul", 10230),
    ]:
        edit(package / file, old, new)
        assert call("formula", 1) == (expected, False)
    edit(package / "numbers.py", "OFFSET", "UNUSED = 0\nOFFSET")
    assert call("formula", 1) == (10230, True) and set(package.rglob("*.nbc")) == files


def test_a_damaged_or_swapped_file_is_compiled_again_and_replaced(package):
    call("twice", 1.5)
    (for_floats,) = package.rglob("*.nbc")
    call("twice", 2)
    (file,) = set(package.rglob("*.nbc")) - {for_floats}
    whole = file.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    for damaged in (b"", whole[:-1], flipped, for_floats.read_bytes()):
        file.write_bytes(damaged)
        assert [call("twice", 2), call("twice", 2)] == [(4, False), (4, True)]
    assert call("twice", 1.5) == (3.0, True)


def test_code_for_another_processor_is_kept_apart(package, monkeypatch):
    call("twice", 2)
    with monkeypatch.context() as patch:
        patch.setattr("numba.core.codegen.CPUCodegen.magic_tuple", lambda self: ("another",))
        assert call("twice", 2) == (4, False)
    assert call("twice", 2) == (4, True)


def fill_the_disk(monkeypatch, below):
    write = Path.write_bytes

    def write_half(path, content):
        if not path.is_relative_to(below):
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)


def test_a_folder_that_cannot_be_written_is_still_read_and_the_users_takes_the_rest(
    package, monkeypatch, caplog
):
    call("twice", 2)
    fill_the_disk(monkeypatch, package)
    assert [call("twice", 2), call("twice", 0.5), call("twice", 0.5)] == [(4, True), (1, False), (1, True)]
    assert not caplog.records


def test_without_any_folder_kernels_run_after_one_notice(package, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "named"))
    fill_the_disk(monkeypatch, tmp_path / "named")
    assert [call("twice", 2), call("twice", 2)] == [(4, False), (4, False)]
    assert ["NUMBA_CACHE_DIR" in record.message for record in caplog.records] == [True]
    assert not [path for path in (tmp_path / "named").rglob("*") if path.is_file()]
