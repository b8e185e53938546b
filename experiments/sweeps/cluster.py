"""Connects a sweep to a Dask cluster, whose workers must share its storage."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from os import W_OK, access
from os.path import isdir
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event
from typing import Any

from ...core.errors import InputError
from ...core.system.cluster import Client, ClusterExecutor, connected


@contextmanager
def cluster_executor(address: str, out: Path, stop: Event) -> Generator[ClusterExecutor]:
    """Connect, wait for a worker, and check that the workers can write the sweep's folder `out`."""
    with connected(address, stop) as client:
        _check_storage(client, out.absolute())
        yield ClusterExecutor(client)


def _check_storage(client: Client, out: Path) -> None:
    folder = next(path for path in (out, *out.parents) if isdir(path))  # noqa: PTH112 (never raises)
    with ExitStack() as stack:
        try:
            token = stack.enter_context(NamedTemporaryFile(dir=folder, prefix=".rlrun-"))
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}.") from error
        try:
            answers: Any = client.run(_shares, token.name, on_error="return")
        except ImportError as error:
            answers = {"the workers": error}
    for worker, answer in answers.items():
        if isinstance(answer, ImportError):
            raise InputError(f"{worker} cannot import rlrun: {answer}. Install the same release there.")
    if strangers := [worker for worker, answer in answers.items() if answer is False]:
        raise InputError(
            f"{len(strangers)} of {len(answers)} workers, such as {strangers[0]}, cannot write in this "
            f"machine's {folder}. Put the sweep on storage that all of them mount under the same path."
        )


def _shares(token: str) -> bool:
    return Path(token).exists() and access(Path(token).parent, W_OK)
