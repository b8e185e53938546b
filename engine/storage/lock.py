"""Locks that the operating system holds on a file, and so releases however the process ends."""

import errno
import logging
import os
import sys
import time
from io import FileIO
from pathlib import Path
from weakref import WeakSet

from .files import UNSUPPORTED

log = logging.getLogger(__name__)

_locked: WeakSet[FileIO] = WeakSet()
_warned_of: set[Path] = set()

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    # A simulator's forked worker would share the lock, and keep it after the run was killed.
    os.register_at_fork(after_in_child=lambda: [file.close() for file in _locked])


def try_lock(file: FileIO, tries: int = 3) -> bool:
    """Lock a file until it is closed. Return False if another process has locked it.

    Some mounts have no locks, such as Lustre without its `flock` option. There it warns and returns True.
    """
    try:
        _lock(file.fileno())
    except (BlockingIOError, PermissionError):
        if tries == 1:
            return False
        time.sleep(0.02)  # The holder may only be `may_be_locked`.
        return try_lock(file, tries - 1)
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.ENOLCK):
            raise
        if (folder := Path(str(file.name)).parent) not in _warned_of:
            _warned_of.add(folder)
            log.warning(
                "%s is on a file system without locks, so nothing keeps a second process out of it. "
                "Resume it only when you know that it has stopped.",
                folder,
            )
    _locked.add(file)
    return True


def may_be_locked(path: Path) -> bool:
    """Whether a process holds the lock on a file, without writing. It is True where that cannot be told.

    The probe is a shared lock, so that two readers never take each other for the holder.
    """
    try:
        with path.open("rb", buffering=0) as file:
            if sys.platform == "win32":
                file.read(1)  # Windows refuses to read a locked byte.
            else:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:  # The lock is held, or this file system has no locks.
        return True
    return False
