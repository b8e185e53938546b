"""The keys of the kinds of environment whose copies can run in other processes."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from ..errors import ConfigError
from ..usercode.given import is_given_id
from .env import EnvSection, Sections
from .fields import Mark, Positive, Whole

MAX_WORKERS = 256

Workers = Annotated[Whole, Field(le=MAX_WORKERS), Mark.CHANGEABLE]
Timeout = Annotated[Positive, Mark.CHANGEABLE]


class WithWorkers(EnvSection):
    """The base of the sections that have the keys `workers` and `timeout`."""

    if TYPE_CHECKING:
        count: int = 1
        workers: int = 0
        timeout: float = 60.0

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        return {"env.count": self.workers} if self.workers > self.count and "env.count" not in given else {}

    def check(self, config: Sections) -> None:
        if self.workers and is_given_id(self.id):
            problem = "an environment that is handed over as env= stays in this process."
            raise ConfigError("env.workers", f"{problem} Use 0, or name it in env.id as file.py:Name.")
        if self.workers > self.count:
            raise ConfigError(
                "env.workers",
                f"is {self.workers}, but env.count is {self.count}, and each worker needs a copy. "
                "Raise env.count, or lower env.workers.",
            )
