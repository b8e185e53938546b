"""What every kind of `env` section supplies to the loader. `kinds.py` is their table."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol

from pydantic import Field

from .buffer import BufferConfig
from .fields import Count, Section, TrainingOnly, Tree
from .train import Eval, Train

if TYPE_CHECKING:
    from ..protocols import Envs

Copies = Annotated[
    Count, Field(le=4096), TrainingOnly("eval.count sets how many episodes are played side by side.")
]
"""The type of `env.count`."""


class Sections(Protocol):
    """The sections of a config that a kind's defaults and limits may depend on."""

    @property
    def format(self) -> int: ...

    @property
    def env(self) -> "EnvSection": ...

    @property
    def agent(self) -> Section: ...

    @property
    def buffer(self) -> BufferConfig: ...

    @property
    def train(self) -> Train: ...

    @property
    def eval(self) -> Eval: ...


class Anchor(Protocol):
    """Resolves what one layer of config refers to, from the folder of the file that gives the layer."""

    def path(self, key: str, name: str) -> str:
        """Return the absolute form of the path that is given under a dotted key."""
        ...

    def config(self, key: str, config: str | Tree) -> Tree:
        """Return the config that is given under a dotted key, merged with all that it extends."""
        ...


class EnvSection(Section):
    """The base of the `env` sections. Each kind also has an `id`, a `count` and a `history`."""

    KIND: ClassVar[str] = "rlrun.engine.control:ControlKind"
    """The `Kind` that runs it, as `module:Class`. A config is read without importing that module."""
    AGENTS: ClassVar[tuple[type[Section], ...]] = ()
    """The `agent` sections that this kind brings."""
    DEFAULTS: ClassVar[Tree] = {}
    """The defaults that this kind changes in the other sections."""
    TAKES: ClassVar[tuple[type[Section], ...]] = ()
    """The sections with a `RESTRICTION` that this kind takes."""
    OFFERS: ClassVar[tuple[str, ...]] = ()
    """Which of factored `agent.actions`, `agent.memory`, `buffer.hindsight`, `buffer.dataset` and Python's
    `env=` this kind takes."""
    IS_OFFLINE: ClassVar[bool] = False
    """Whether the kind is recorded data and no simulator, so that `train.offline` needs no data set."""
    LENGTH_KEY: ClassVar[str] = "train.steps"
    """The key with which a user sets the length of a run."""
    UNSTORED: ClassVar[tuple[str, ...]] = ()
    """The dotted keys and the sections that a stored config leaves out, since `implied` supplies them."""

    if TYPE_CHECKING:
        kind: Any

        def __getattr__(self, key: Literal["id", "count", "history"]) -> Any: ...

    @property
    def copies(self) -> int:
        """How many environments the loop steps together."""
        return self.count

    @property
    def time_limit(self) -> int | None:
        """The most steps that an episode can take, if the config says so."""
        return None

    @classmethod
    def anchor_paths(cls, env: Tree, anchor: Anchor) -> None:
        """Make this kind's paths absolute in the `env` of one layer, which may be of any kind."""

    def make_envs(self, count: int) -> "Envs":
        """Make the environments of a kind that keeps the default `KIND`. It needs nothing else."""
        raise NotImplementedError(f"{type(self).__name__} needs make_envs(count), or a KIND of its own.")

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        """Return the values that follow from other keys, by dotted key. `given` are the user's keys."""
        return {}

    def check(self, config: Sections) -> None:
        """Raise `ConfigError` if the other sections cannot work with this environment."""

    def advice_on_import(self, error: BaseException) -> str | None:
        """Return what to tell a user whose code failed with this error, if this kind knows its cause."""
        return None

    def return_bound(self, gamma: float) -> float:
        """Return the size that discounted returns are taken not to exceed, which is C51's default support."""
        return round(1 / (1 - gamma), 6) if gamma < 1 else math.inf

    def uncopied_files(self) -> list[Path]:
        """List the programs that the section names, of which a run keeps a checksum and no copy."""
        return []

    def opponent_paths(self) -> dict[str, str]:
        """Return the stored policies that the environment plays against, by the name of their key."""
        return {}
