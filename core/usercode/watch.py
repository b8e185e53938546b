"""Sees which files a user's code reads, through Python's audit events."""

import os
import sys
import threading
from functools import cache
from typing import Any, Protocol
from weakref import WeakKeyDictionary, ref

from .importer import MARK, Importer


class Watcher(Protocol):
    def on_read(self, path: str) -> None: ...

    def on_list(self, path: str) -> None: ...

    def on_write(self, path: str) -> None: ...

    def on_replace(self, path: str, is_folder: bool) -> None: ...

    def on_update(self, path: str) -> None: ...

    def on_program(self) -> None: ...


_watchers: WeakKeyDictionary[Importer, ref[Watcher]] = WeakKeyDictionary()
_PROGRAMS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"})
_EVENTS = _PROGRAMS | {"open", "os.listdir", "os.scandir", "os.rename", "os.mkdir", "exec"}
_thread = threading.local()


def watch(importer: Importer, watcher: Watcher) -> None:
    """Tell `watcher`, for as long as it lives, of the files that the importer's modules use."""
    _install()
    _watchers[importer] = ref(watcher)


@cache
def _install() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or getattr(_thread, "is_busy", False):
        return
    _thread.is_busy = True  # A watcher opens files too.
    try:
        if watcher := _watcher_on_stack(through_imports=event == "exec"):
            _report(watcher, event, arguments)
    except (OSError, ValueError):
        pass  # The user's own call is about to meet the same bad path.
    finally:
        _thread.is_busy = False


def _watcher_on_stack(through_imports: bool) -> Watcher | None:
    """Return the watcher of the innermost user's code on the stack, if there is any.

    Unless `through_imports`, an import in between gives None: what a library reads as it loads is not data.
    """
    frame = sys._getframe().f_back
    while frame is not None and MARK not in frame.f_globals:
        if not through_imports and frame.f_globals.get("__name__") in _NOT_FOR_THE_USER:
            return None
        frame = frame.f_back
    watcher = _watchers.get(frame.f_globals[MARK]) if frame else None
    return watcher() if watcher else None


_NOT_FOR_THE_USER = (
    "importlib._bootstrap",
    "importlib._bootstrap_external",
    "linecache",
    Importer.__module__,
)


def _report(watcher: Watcher, event: str, arguments: tuple[Any, ...]) -> None:
    if event in _PROGRAMS:
        watcher.on_program()
        return
    path = arguments[event == "os.rename"]
    if event == "exec":  # A module from elsewhere, as through `PYTHONPATH`.
        path = getattr(path, "co_filename", None)
    if not isinstance(path, str | bytes | os.PathLike):
        return
    if event == "os.mkdir" and os.path.isdir(path):
        return
    flags = arguments[2] if event == "open" else 0
    if event in ("os.rename", "os.mkdir") or flags & (os.O_TRUNC | os.O_EXCL):
        watcher.on_replace(os.fsdecode(path), is_folder=event == "os.mkdir")
    elif flags & os.O_RDWR and not flags & os.O_APPEND:
        watcher.on_update(os.fsdecode(path))
    elif flags & (os.O_WRONLY | os.O_RDWR):
        watcher.on_write(os.fsdecode(path))
    elif event in ("open", "exec"):
        watcher.on_read(os.fsdecode(path))
    else:
        watcher.on_list(os.fsdecode(path))
