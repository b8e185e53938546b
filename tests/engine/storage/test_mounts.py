"""Network and FUSE mounts, which lack some of a local disk's operations."""

import errno
import os
import stat
import time
from pathlib import Path

import pytest
from run_kit import assert_same_run, stopped_run

from rlrun.core.errors import InputError
from rlrun.engine.storage import files as storage
from rlrun.engine.storage.folder import RunFolder
from rlrun.training import resume

fcntl = pytest.importorskip("fcntl")


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize(
    ("chmod", "lock", "sync"),
    [(errno.EPERM, errno.ENOSYS, errno.EINVAL), (errno.ENOTSUP, errno.ENOLCK, errno.ENOTSUP)],
)
def test_a_run_trains_and_resumes_without_chmod_locks_or_fsync(
    tmp_path, unbroken, monkeypatch, caplog, chmod, lock, sync
):
    reference = unbroken()
    monkeypatch.setattr(os, "chmod", failing(chmod))
    monkeypatch.setattr(fcntl, "flock", failing(lock))
    monkeypatch.setattr(os, "fsync", failing(sync))
    stopped_run(tmp_path / "run", 150)
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", reference)
    assert caplog.text.count("file system without locks") == 1


def test_a_failing_disk_is_not_taken_for_a_mount_that_lacks_something(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            failing(errno.EIO)()

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(fcntl, "flock", failing(errno.EIO))
    with pytest.raises(storage.WriteError, match="Input/output error"):
        storage.write_bytes(tmp_path / "file", b"new")
    with pytest.raises(InputError, match="Input/output error"), RunFolder(tmp_path).locked():
        pass


@pytest.mark.parametrize(("refusals", "content"), [(3, b"new"), (99, b"old")])
def test_a_file_that_a_reader_has_open_is_replaced_once_it_lets_go(tmp_path, monkeypatch, refusals, content):
    (tmp_path / "file").write_bytes(b"old")
    pauses, replace = [], Path.replace
    monkeypatch.setattr(time, "sleep", pauses.append)
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (failing(errno.EACCES) if len(pauses) < refusals else replace)(*paths)
    )
    try:
        storage.write_bytes(tmp_path / "file", b"new")
    except storage.WriteError:
        assert content == b"old" and sum(pauses) < 5
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
