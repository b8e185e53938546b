"""A search's trials on a Dask cluster."""

from ....core.system.cluster import Client, ClusterExecutor
from ....core.types import State
from .executors import InProcesses


class OnCluster(InProcesses):
    def __init__(self, client: Client, job: State) -> None:
        self._executor, self._job = ClusterExecutor(client), job
