"""Released functions and classes whose calls the present design has outgrown, as thin wrappers around it.

`core/moved_table.py` serves them under their released paths. Nothing in the package imports this file.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..agents.actor import Actor
from ..agents.augmentation import Augmentation
from ..agents.dqn import Dqn
from ..agents.learners.base import Learner, QFunction
from ..buffers import Replay, Sampler
from ..core.config.agent import DqnSection, MinimaxSection
from ..core.config.fields import with_value
from ..core.config.schema import Config, EnvConfig
from ..core.protocols import Envs, Stateful
from ..core.spaces.interface import Interface
from ..core.spaces.observations import ObservationCodec
from ..core.types import Batch, Metrics, Spaces, Weights
from ..core.usercode.code import UserCode
from ..engine.agents.replay import ReplayAgent
from ..engine.control import ControlKind
from ..engine.factory import cost
from ..engine.factory.precompile import precompile
from ..engine.kind import Kind, kind_of
from ..engine.loop import TrainingLoop
from ..engine.loop_state import LoopState
from ..engine.protocols import Evaluate
from ..engine.storage.spec import RunSpec
from ..envs.connect4.envs import Connect4Table, best_by
from ..envs.connect4.observations import ValueFunction
from ..envs.connect4.player import Player
from ..envs.connect4.rules import alpha_beta
from ..envs.connect4.section import Connect4Env
from ..envs.gym.section import GymEnv
from ..envs.two_player import opponents
from ..envs.two_player.kind import read_opponent
from ..envs.two_player.versus import Versus

if TYPE_CHECKING:
    from ..agents.networks.q_network import QNetwork


class Agent(Stateful, Protocol):
    """An algorithm that acts on stacks of observations which its caller keeps."""

    @property
    def q_function(self) -> QFunction: ...

    def act(self, stacks: np.ndarray, masks: np.ndarray | None, step: int) -> np.ndarray:
        """One action for each environment, exploration included."""
        ...

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        """Take one update, and return each transition's error."""
        ...

    def advance(self, before: int, step: int) -> None:
        """Do what falls due as the step count goes from `before` to `step`."""
        ...

    def check_returns(self, low: float, high: float) -> None:
        """Warn if the agent cannot represent discounted returns of this range."""
        ...

    def metrics(self, step: int) -> Metrics:
        """Values to log; averages cover the time since the last call."""
        ...


class _WithActor:
    """Makes an `Algorithm` of an `Agent`."""

    def __init__(self, agent: Agent, spaces: Spaces) -> None:
        self._agent, self._spaces = agent, spaces

    def make_actor(self, envs: int) -> Actor:
        agent = self._agent

        class Delegating(Actor):
            def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
                return agent.act(self.stacks, masks, step)

        return Delegating(self._spaces, envs, agent.q_function.q_values)

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        if isinstance(self._agent, Dqn):
            self._agent.observe(stacks, rewards)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)


class _ReplayAgent(ReplayAgent):
    def __getattr__(self, name: str) -> Any:
        return getattr(self.algorithm, name)


class Loop(TrainingLoop):
    def __init__(self, config: Config, envs: Envs, replay: Replay, agent: Agent, evaluator: Evaluate) -> None:
        algorithm: Any = _WithActor(agent, envs.spaces)
        super().__init__(config, envs, _ReplayAgent(config, algorithm, replay), evaluator)

    @property
    def tally(self) -> LoopState:
        return self.counters


def _kind(config: Config, spaces: Spaces, code: UserCode | None = None) -> Kind:
    return kind_of(RunSpec(config, code or UserCode(), Interface(spaces, ObservationCodec([], False), 0)))


def _control(kind: Kind) -> ControlKind:
    if not isinstance(kind, ControlKind):
        raise ValueError(f"{kind.config.env.id} has no discrete actions.")
    return kind


def _config_of(agent: DqnSection, seed: int = 0) -> Config:
    env = Connect4Env() if isinstance(agent, MinimaxSection) else GymEnv(id="")
    return Config(seed=seed, env=env, agent=agent)


def build_envs(
    config: Config, code: UserCode, interface: Interface, count: int, training: bool, rendered: bool = False
) -> Envs:
    return _control(kind_of(RunSpec(config, code, interface))).make_envs(Path(), count, training, rendered)


def mask_reader(env: EnvConfig, interface: Interface) -> Callable[[Any], Any]:
    kind = kind_of(RunSpec(Config(env=env), UserCode(), interface))
    return kind.mask_of if isinstance(kind, ControlKind) else lambda observation: None


def build_torch_network(
    agent: DqnSection, code: UserCode, spaces: Spaces, seed: int, device_name: str, bfloat16: bool = False
) -> "QNetwork":
    from ..engine.factory.torch_parts import build_network

    return build_network(_config_of(agent, seed), code, spaces, device_name, bfloat16)


def build_q_function(agent: DqnSection, code: UserCode, spaces: Spaces) -> QFunction:
    """Build the network, which is a torch module for all but a plain MLP with the scalar head."""
    is_plain = (agent.network.kind, agent.head.kind, agent.noisy) == ("mlp", "scalar", False)
    agent = agent.model_copy(update={"backend": "auto" if is_plain else "torch"})
    return _control(_kind(_config_of(agent), spaces, code)).factory().q_function()


def build_learner(config: Config, code: UserCode, spaces: Spaces) -> Learner:
    return _control(_kind(config, spaces, code)).factory().learner()


def build_augmentation(config: Config, spaces: Spaces) -> Augmentation | None:
    return _control(_kind(config, spaces)).factory().augmentation()


def build_agent(config: Config, code: UserCode, spaces: Spaces, weights: Weights | None = None) -> Dqn:
    return _control(_kind(config, spaces, code)).factory().algorithm(weights)


def network_cost(config: Config, spaces: Spaces) -> cost.Cost:
    return _kind(config, spaces).network_cost()


def memory_needed(config: Config, spaces: Spaces, sampler: Sampler) -> dict[str, int]:
    return cost.memory_needed(config, spaces, sampler, network_cost(config, spaces), cost.Footprint())


def resolve(config: Config, spaces: Spaces) -> tuple[Config, str]:
    return _kind(config, spaces).resolve()


def warm_up(spec: RunSpec) -> None:
    precompile(spec.config, spec.code, spec.interface.spaces)


def rivals(config: Config) -> dict[str, str]:
    return config.env.opponent_paths()


def located(config: Config, run: Path) -> Config:
    for key, name in rivals(config).items():
        config = with_value(config, f"env.{key}", str(run / name))
    return config


def load_opponent(key: str, path: str) -> Player:
    return Player(read_opponent(key, path))


def build_opponent(env: Connect4Env, key: str) -> ValueFunction | None:
    if (name := getattr(env, key)) == opponents.SELF:
        return None
    if opponents.is_path(name):
        return load_opponent(f"env.{key}", name).values
    return partial(alpha_beta, depth=opponents.lookahead_depth(name))


class Connect4Envs(Connect4Table):
    """Games of Connect Four, in self-play or against an `opponent`."""

    def __new__(
        cls,
        spaces: Spaces,
        count: int,
        opening: tuple[int, int],
        opponent: ValueFunction | None,
        reply_discount: float = 1.0,
    ) -> Any:
        table = Connect4Table(spaces, count, opening)
        return Versus(table, best_by(opponent), reply_discount) if opponent else table
