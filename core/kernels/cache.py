"""The cache of compiled kernels on disk, which takes the place of numba's own.

numba's cache notices no edit outside a kernel's file, stops at a damaged file or a full disk, and keeps an
index that two processes can mix up. Here each compiled kernel is one file, which is written in one step. It
begins with a checksum of its machine code and of all that went into it, so a stale, damaged or misplaced
file is a miss, and is replaced.
"""

import hashlib
import inspect
import logging
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.misc.appdirs import AppDirs

log = logging.getLogger(__name__)

_CONFIG: Any = config
_VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)
_CHECKSUM_BYTES = 32


class KernelCache(NullCache):
    """The stored machine code of one function, for each combination of argument types and processor."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        note_source(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would load its whole compiler and SciPy here, which takes a quarter of a run's start-up.
        rtsys.initialize(target_context)  # Compiled code calls only numba's runtime.
        name, stamp = self._entry(sig, target_context.codegen())
        for folder in _folders(self._function):
            with suppress(Exception):  # Whatever keeps a file from loading, compiling still works.
                stored = (folder / name).read_bytes()
                checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(stamp + code):
                    return CompileResult._rebuild(target_context, *serialize.loads(code))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # The code holds addresses of this process.
            return
        name, stamp = self._entry(sig, cres.codegen)
        code = serialize.dumps(cres._reduce())
        stored = _checksum(stamp + code) + code
        if not any(_write(folder / name, stored) for folder in _folders(self._function)):
            _say_that_nothing_is_kept()

    def _entry(self, signature: Any, codegen: Any) -> tuple[str, bytes]:
        """Return the name of the kernel's file, and a stamp of all that its machine code depends on.

        The name leaves out the sources, so that an edit replaces a file and adds none.
        """
        function = self._function
        settings = (self._options, _CONFIG.OPT, _CONFIG.BOUNDSCHECK)
        key = repr((function.__module__, signature, codegen.magic_tuple(), _VERSIONS, settings)).encode()
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}.{_checksum(key).hex()[:16]}.nbc"
        package = function.__module__.partition(".")[0]
        return name, _checksum(repr([key, *_ingredients(function, package, set())]).encode())


def note_source(function: Callable[..., Any]) -> bytes:
    """Return a checksum of a function's file. Call it at import, since the file may be replaced later."""
    return _file_checksum(function.__code__.co_filename)


@cache
def _file_checksum(file: str) -> bytes:
    with suppress(OSError):
        return _checksum(Path(file).read_bytes())
    return b""


def _ingredients(value: Any, package: str, seen: set[Any]) -> Iterator[Any]:
    """Yield what compiling takes from a value: constants, and the code of the package's own functions.

    numba builds the globals that a kernel names into its machine code, and so on for all that it calls.
    """
    value = inspect.unwrap(value) if callable(value) else value
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield value
    elif isinstance(value, tuple | list):
        yield [list(_ingredients(item, package, seen)) for item in value]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, *_ingredients(value.co_consts, package, seen)
    elif isinstance(value, FunctionType | type):
        yield value.__module__, value.__qualname__
        if value.__module__.partition(".")[0] == package and value not in seen:
            seen.add(value)
            yield _file_checksum(inspect.getfile(value))
            if isinstance(value, FunctionType):
                yield from _ingredients(_used_by(value, package), package, seen)


def _used_by(function: FunctionType, package: str) -> list[Any]:
    """Return a function's code, defaults and enclosed values, and the globals that it names."""
    names, scopes = list(dict.fromkeys(_names(function.__code__))), [function.__globals__]
    used = [function.__code__, function.__defaults__, *(c.cell_contents for c in function.__closure__ or ())]
    for scope in scopes:  # A name may also be an attribute of a module, as in `simd.LANES`.
        for value in (scope[name] for name in names if name in scope):
            if not isinstance(value, ModuleType):
                used.append(value)
            elif value.__name__.partition(".")[0] == package and all(vars(value) is not s for s in scopes):
                scopes.append(vars(value))
    return used


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _folders(function: Callable[..., Any]) -> list[Path]:
    """Return where a function's kernels may lie. A folder that cannot be written is still read."""
    source = Path(function.__code__.co_filename).parent
    own = f"{source.name}_{_checksum(bytes(source)).hex()[:16]}"
    if _CONFIG.CACHE_DIR:
        return [Path(_CONFIG.CACHE_DIR, own)]
    return [source / "__pycache__", Path(AppDirs("numba", appauthor=False).user_cache_dir, own)]


def _write(path: Path, content: bytes) -> bool:
    """Put a file in place in one step, and return whether that worked."""
    partial = path.with_suffix(f".{uuid.uuid4().hex[:16]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError:
        return False
    finally:
        with suppress(OSError):
            partial.unlink()
    return True


@cache
def _say_that_nothing_is_kept() -> None:
    log.warning(
        "The folder for compiled kernels is full or read-only, so each process compiles them again. "
        "To start faster, set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
