"""Imports a user's files so that each run has its own modules, whatever else the process has imported.

Two runs in one process may each have a `physics.py`, or two versions of one. So a folder's modules live in
`sys.modules` under a package with a unique name, and their `import` statements are redirected into it.
"""

import builtins
import gc
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module, invalidate_caches
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any
from zlib import crc32

import psutil

from .scan import folder_with, import_folders

MARK = "__rlrun_user_code__"
"""A global of each of a user's modules, which holds its `Importer`."""

_PREFIX = "rlrun_user_"
_NO_FOLDER = "<rlrun's importers>"
_GROWTH_BYTES = 50_000_000
_smallest_size = sys.maxsize
"""The least memory that the process has been seen to hold since garbage was last collected."""
_lock = threading.RLock()
_importers: dict[str, "Importer"] = {}
_finished: list[str] = []
"""The packages of the importers whose runs are gone."""
_chosen: ContextVar["Importer | None"] = ContextVar("importer", default=None)
_aliases: set[str] = set()
"""The plain names under which users' modules are also in `sys.modules`."""


class Importer:
    """Imports the files under `root`. `source` gives the text to run for a path."""

    def __init__(self, root: Path, source: Callable[[Path], bytes], package: str | None = None) -> None:
        self.root, self.source = root, source
        self._folders = [root]
        """Where a plain name is looked for: beside each file that a config names, and in the root."""
        self._homes: dict[str, str | None] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        with _lock:
            _drop_aliases()
            _free_finished()
            names = (f"{_PREFIX}{crc32(bytes(root)):08x}_{number}" for number in count())
            self._package = package or next(name for name in names if name not in _importers)
            _importers[self._package] = self
            spec = ModuleSpec(self._package, None, is_package=True)
            spec.submodule_search_locations = [str(root)]
            sys.modules[self._package] = module_from_spec(spec)
            if _Finder not in map(type, sys.meta_path):
                sys.meta_path.insert(0, _Finder())
            if _Bequest not in map(type, sys.path):
                sys.path.append(_Bequest(_NO_FOLDER))
        invalidate_caches()

    def module(self, path: Path) -> ModuleType:
        """Import a file. It is one module, whether a config names it or a neighbour imports it."""
        for folder in import_folders(path, self.root):
            if folder not in self._folders:
                self._folders.insert(-1, folder)
                self._homes.clear()
        package = self._package_of(path.parent)
        name = f"{package}.{path.stem.replace('.', '-')}"
        with self.plain_names():
            parent = import_module(package)
            if getattr(parent, "__file__", None) == str(path):
                return parent
            if (path.with_suffix("") / "__init__.py").is_file():  # That package has the name.
                name += "-file"
            if name not in sys.modules:
                spec = spec_from_file_location(name, path, loader=_SourceLoader(name, str(path)))
                assert spec is not None and spec.loader is not None
                sys.modules[name] = module_from_spec(spec)
                try:
                    spec.loader.exec_module(sys.modules[name])
                except BaseException:
                    del sys.modules[name]
                    raise
                vars(parent).setdefault(path.stem, sys.modules[name])
            return sys.modules[name]

    def finish(self) -> None:
        """Leave these modules for the next importer to free, since a finalizer may run at any moment."""
        _finished.append(self._package)

    @contextmanager
    def plain_names(self) -> Generator[None]:
        """Let any code import the modules by their plain names, as Gymnasium does with an entry point."""
        with _lock:
            hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if self.full_name(name)}
            token = _chosen.set(self)
            try:
                yield
            finally:
                _chosen.reset(token)
                _drop_aliases()
                sys.modules.update(hidden)

    def full_name(self, name: str) -> str | None:
        """Return what a plain dotted name is called in `sys.modules`, or None if it is not the user's."""
        top = name.partition(".")[0]
        if top.startswith(_PREFIX):  # A pickle or numba's cache holds the name from another process.
            return None if top in _importers else self._package + name.removeprefix(top)
        if top not in self._homes:
            folder = folder_with(top, self._folders, self.root)
            self._homes[top] = folder and self._package_of(folder)
        return self._homes[top] and f"{self._homes[top]}.{name}"

    def _package_of(self, folder: Path) -> str:
        return ".".join([self._package, *folder.relative_to(self.root).parts])

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        # Compiled code such as pickle passes a list, and then needs the alias in `sys.modules[name]`.
        full = None if level or fromlist == [] else self.full_name(name)
        module = builtins.__import__(full or name, globals, locals, fromlist, level)
        if full and not fromlist:  # `import a.b` gives `a`.
            return sys.modules[full.removesuffix(name) + name.partition(".")[0]]
        return module


class _Bequest(str):
    """An entry of `sys.path` that lets a spawned process import the users' modules under the same names.

    `multiprocessing` and joblib hand `sys.path` to a new process before they name the function to run there.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        sources: dict[str, dict[Path, bytes]] = {package: {} for package in list(_importers)}
        for name, module in list(sys.modules.items()):
            if (package := name.partition(".")[0]) in sources and (file := vars(module).get("__file__")):
                with suppress(OSError):  # An edit since the import must not reach the new process.
                    sources[package][Path(file)] = _importers[package].source(Path(file))
        return _inherit, ([(name, _importers[name]._folders, texts) for name, texts in sources.items()],)


def _inherit(importers: list[tuple[str, list[Path], dict[Path, bytes]]]) -> _Bequest:
    for package, folders, texts in importers:
        if package not in _importers:
            importer = Importer(folders[-1], partial(_text_or_file, texts), package)
            importer._folders = folders
    return _Bequest(_NO_FOLDER)


def _text_or_file(texts: dict[Path, bytes], path: Path) -> bytes:
    return texts[path] if path in texts else path.read_bytes()


def _free_finished() -> None:
    """Free the modules of finished runs. Their globals are cycles, and may hold large arrays."""
    global _smallest_size
    size = psutil.Process().memory_info().rss
    _smallest_size = min(_smallest_size, size)
    has_grown = size > _smallest_size + _GROWTH_BYTES
    if has_grown:
        gc.collect()  # A run that is itself in a cycle finishes only now.
    while _finished:
        del _importers[package := _finished.pop()]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
            del sys.modules[name]
    if has_grown:
        gc.collect()
        _smallest_size = psutil.Process().memory_info().rss


def _drop_aliases() -> None:
    while _aliases:
        sys.modules.pop(_aliases.pop(), None)


def importer_at(frame: FrameType | None) -> Importer | None:
    """Return the importer of the innermost user's code on the stack."""
    while frame is not None and MARK not in frame.f_globals:
        frame = frame.f_back
    return frame.f_globals[MARK] if frame else None


class _Finder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] in _importers:
            spec = PathFinder.find_spec(fullname, path)
            if spec and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _SourceLoader(fullname, spec.loader.path)
            return spec
        # `importlib.import_module` and libraries pass by the redirected `import` statement.
        importer = _chosen.get() or importer_at(sys._getframe())
        if importer and (path is None or fullname.rpartition(".")[0] in _aliases):
            full = importer.full_name(fullname)
            return ModuleSpec(fullname, _AliasLoader(full)) if full else None
        return None


class _SourceLoader(SourceFileLoader):
    """Loads a user's file without a .pyc, which would litter their folder and can miss a quick edit."""

    @property
    def _importer(self) -> Importer:
        return _importers[self.name.partition(".")[0]]

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._importer.source(Path(self.path)), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update({MARK: self._importer, "__builtins__": self._importer.builtins})
        super().exec_module(module)


class _AliasLoader(Loader):
    def __init__(self, full_name: str) -> None:
        self._full_name = full_name

    def exec_module(self, module: ModuleType) -> None:
        _aliases.add(module.__name__)
        sys.modules[module.__name__] = import_module(self._full_name)
