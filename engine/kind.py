"""What a kind of environment supplies to a run. Planning, training, resuming and comparing ask only this."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from threading import Event
from typing import Any, ClassVar, NamedTuple

from ..core.config.fields import Tree
from ..core.config.loader import Sources
from ..core.config.schema import Config
from ..core.protocols import Envs
from ..core.spaces.interface import Interface
from ..core.types import Spaces, State, Weights
from ..core.usercode.code import UserCode
from .factory.buffers import build_sampler
from .factory.cost import FEW_COPIES, Cost, Footprint, copy_counts, memory_needed
from .factory.hardware import ResolvedSpec
from .loop_state import Progress
from .protocols import Agent, Evaluate
from .results import TrainResult
from .storage.spec import RunSpec
from .survey import Described


@dataclass(frozen=True)
class Plan:
    """A run that is known to work, before anything is written."""

    spec: ResolvedSpec
    memory: dict[str, int]
    parameters: int
    first_weights: Weights | None
    opponent_files: dict[str, Path]
    """The policy files of the opponents, by their key in `env`."""


Planner = Callable[[Sources], Plan]


class Host(NamedTuple):
    """The functions that plan and train a run, for a kind whose environment trains runs of its own."""

    plan: Planner
    train: Callable[[Sources, str, Event, object], TrainResult]
    """Trains into a folder, until the event is set, with one further callback."""


def host() -> Host:
    """Return the `Host` where no run hands it down, as in a trial's own process."""
    return resolve_name("rlrun.training.session:HOST")


class Task(NamedTuple):
    """What a run is scored on. Runs are comparable where their tasks are equal."""

    name: str
    sign: int = 1
    """-1 where a lower score is better."""
    axes: tuple[str, str] = ("Environment steps", "Return")
    """The labels of a learning curve."""
    random_and_human: tuple[float, float] | None = None
    """Published scores to normalise by, where there are any."""
    is_luckiest: bool = False
    """Whether a run's logged return is the best of many noisy scores, as a search's may be."""
    is_estimated: bool = False
    """Whether scores are estimates from one set of recorded episodes, whose error every seed shares."""


class LoopParts(NamedTuple):
    envs: Envs
    agent: Agent
    evaluate: Evaluate
    network: object
    """What a callback gets as the online network."""
    stateless: Evaluate | None = None
    """The evaluator within an `evaluate` that remembers each policy, as a rating's ladder does."""

    @property
    def score(self) -> Evaluate:
        """The evaluator for a policy outside the run's schedule, since it leaves the run's state as it is."""
        return self.stateless or self.evaluate


class Kind(ABC):
    """What differs between the kinds of environment, for one run.

    A new run goes through `probe`, `task_defaults`, `fit_to_task`, `rehearse`, `open` and `build`, in that
    order. Its `auto` values are settled before `rehearse`.
    """

    POLICY: ClassVar[str] = "rlrun.engine.policy:Policy"
    """The class that opens a stored policy, as `module:Class`. Its own module needs this one."""
    result_type = TrainResult
    start_again = "To go on from the weights alone, start a new run with agent.init_from."
    """The advice for a user who wants to change what a resumed run cannot."""
    compares_with_random_play = False
    """Whether a finished run is diagnosed if its policy does no better than random actions."""
    why_no_policy = "has no discrete actions to give Q values for."
    """Why a run cannot be exported, unless its kind is a `ControlKind`."""

    env: Any
    """The config's `env` section. A subclass declares its type."""

    def __init__(self, spec: RunSpec) -> None:
        self.spec, self.config, self.code = spec, spec.config, spec.code
        self.env, self.spaces = spec.config.env, spec.interface.spaces

    @property
    def threads(self) -> int:
        assert isinstance(self.spec, ResolvedSpec), "only a resolved run can be built"
        return self.spec.threads

    @property
    def stored_spaces(self) -> Spaces:
        """The spaces of the environments and the buffer, which in most kinds are the network's."""
        return self.spaces

    @classmethod
    @abstractmethod
    def probe(cls, env: Any, code: UserCode) -> Interface:
        """Find the observations and actions of this kind's `env` section."""

    @classmethod
    def task(cls, config: Config) -> Task:
        return Task(config.env.id)

    @classmethod
    def steps_per_unit(cls, config: Config) -> int:
        """Return the environment steps in one unit of the first of the task's `axes`."""
        return 1

    @classmethod
    def programs(cls, config: Config) -> list[str]:
        """Name what the config runs besides its own `file.py:Name` code, for a user to see beforehand."""
        return []

    def task_defaults(self, given: Config) -> Tree:
        """Return the defaults that the probed spaces call for. None of them may change what was probed."""
        return {}

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        """Refuse a task that a new run cannot learn, and return the run with the defaults that it implies.

        `given` is the config as it was loaded, which knows the keys that the user wrote.
        """
        return self.spec

    @abstractmethod
    def network_cost(self) -> Cost: ...

    def footprint(self, measured: bool) -> Footprint:
        """Return the memory of the environments' copies and processes. `measured` allows making a copy."""
        return Footprint()

    def memory_needed(self, measured: bool = False) -> dict[str, int]:
        sampler = build_sampler(self.config.buffer, self.code)
        footprint = self.footprint(measured or sum(copy_counts(self.config)) > FEW_COPIES)
        return memory_needed(self.config, self.stored_spaces, sampler, self.network_cost(), footprint)

    def opponent_files(self) -> dict[str, Path]:
        """Return the policy file of each stored opponent, and refuse one that cannot play here."""
        return {}

    def rehearse(self, plan: Plan) -> Plan:
        """Try the parts of the resolved run, and return its plan with what that has shown."""
        return plan

    def first_weights(self) -> Weights | None:
        """Return the weights that `agent.init_from` names."""
        return None

    def check_environment(self) -> None:
        """Refuse an environment whose data or spaces are no longer those that a stored run was trained on."""
        self.spec.require_unchanged()
        self.spec.require_interface(self.probe(self.config.env, self.code))

    def check_inputs(self) -> None:  # noqa: B027
        """Refuse to resume if a file that the run reads, and holds no copy of, has changed."""

    def check_weights(self, weights: Weights) -> None:  # noqa: B027
        """Refuse edited code whose network cannot take the run's weights."""

    def shown_config(self, given: Config) -> Config:
        """Return the config as `rl check` shows it, without references to copies in a run's folder."""
        return self.config

    def open(self, run: Path, state: State | None) -> None:  # noqa: B027
        """Write the kind's own files in a run's folder, as they were at the loop's `state`."""

    @abstractmethod
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> AbstractContextManager[LoopParts]:
        """Build what the loop drives, after `open`, and release it afterwards."""

    def survey(self) -> Described | None:
        """Play the task briefly or sum up its data for `rl check`, if rlrun did not write the task."""
        return None

    def findings(self) -> State:
        """Return the fields that `result_type` adds, which the record and the policies also hold."""
        return {}

    def conclusions(self) -> State:
        """Return the further fields of `result_type` that are worked out only at the end."""
        return {}

    def progress(self, progress: Progress) -> Progress:
        """Return the loop's progress in the form that this kind reports."""
        return progress


def kind_class(config: Config) -> type[Kind]:
    return resolve_name(config.env.KIND)


def kind_of(spec: RunSpec) -> Kind:
    return kind_class(spec.config)(spec)


def programs_of(config: Config) -> list[str]:
    return kind_class(config).programs(config)
