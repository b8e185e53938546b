"""Builds a DQN variant from its config. Torch is imported only if the config needs it."""

from typing import TYPE_CHECKING

from ...agents.augmentation import Augmentation, RandomBrightness, RandomShift, chained
from ...agents.dqn import Dqn
from ...agents.exploration.base import Exploration
from ...agents.learners.base import Learner, QFunction
from ...agents.learners.compiled.learner import CompiledLearner
from ...agents.learners.compiled.network import CompiledNetwork
from ...agents.learners.compiled.support import why_not_compiled
from ...agents.parts import Context, method_of, prepare
from ...agents.resets import PeriodicResets
from ...core.config.agent import DqnSection
from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import with_value
from ...core.config.parts import SupportHead
from ...core.config.rules import with_support
from ...core.config.schema import Config
from ...core.seeds import generator
from ...core.types import Spaces, Weights
from ...core.usercode.code import UserCode
from .parts import EXPLORATION, build_part

if TYPE_CHECKING:
    from ...agents.networks.q_network import QNetwork


def acts_with_torch(config: Config, spaces: Spaces) -> bool:
    """Whether a loaded policy runs on torch. It does if its run did, so that it rounds as in training."""
    return config.dqn.backend == "torch" or why_not_compiled(config.dqn, spaces) is not None


def _with_settled_head(config: Config) -> DqnSection:
    agent = config.dqn
    if not isinstance(agent.head, SupportHead):
        return agent
    return with_value(agent, "head", with_support(agent.head, config))


class DqnFactory:
    """Builds the network, the learner and the other parts of a DQN variant. A kind may subclass it."""

    def __init__(self, config: Config, code: UserCode, spaces: Spaces) -> None:
        self._config, self._code, self._spaces = config, code, spaces
        self._bootstraps = not isinstance(config.buffer, RolloutBuffer)

    def q_function(self, step: int = 0) -> QFunction:
        """Build a network on the CPU, to load a policy of that step into."""
        if not acts_with_torch(self._config, self._spaces):
            return CompiledNetwork(_with_settled_head(self._config), self._spaces, self._config.seed)
        return self.torch_network(step)

    def torch_network(self, step: int = 0) -> "QNetwork":
        from .torch_parts import build_network

        network = build_network(self._config, self._code, self._spaces)
        if set_step := method_of(network.head, "set_step"):
            set_step(step)
        return network

    def learner(self) -> Learner:
        if self._config.dqn.backend == "compiled":
            return CompiledLearner(
                _with_settled_head(self._config), self._spaces, self._config.seed, self._bootstraps
            )
        from .torch_parts import build_torch_learner

        return build_torch_learner(self._config, self._code, self._spaces)

    def exploration(self) -> Exploration:
        explore = build_part(EXPLORATION, "agent.exploration", self._config.dqn.exploration, self._code)
        prepare(explore, Context(self._config, self._spaces.unpacked))
        return explore

    def augmentation(self) -> Augmentation | None:
        agent = self._config.dqn
        wanted = {RandomShift: agent.random_shift, RandomBrightness: agent.random_brightness}
        augmentations = [make(agent, self._spaces) for make, size in wanted.items() if size]
        return chained(augmentations) if augmentations else None

    def resets(self) -> PeriodicResets | None:
        config = self._config

        def new_weights(step: int) -> Weights:
            reseeded = with_value(
                config, "seed", int(generator(config.seed, f"reset {step}").integers(2**62))
            )
            return DqnFactory(reseeded, self._code, self._spaces).q_function().weights()

        return (
            PeriodicResets(config.dqn.resets, config.train.steps, new_weights) if config.dqn.resets else None
        )

    def algorithm(self, weights: Weights | None = None) -> Dqn:
        """Build the whole algorithm. Both of its networks start from `weights`, if they are given."""
        config, learner = self._config, self.learner()
        if weights is not None:
            learner.online.load_weights(weights)
            learner.sync_target(1.0)
        parts = self.augmentation(), self.exploration(), self.resets()
        return Dqn(
            config.dqn, self._spaces, learner, config.seed, *parts, self._bootstraps, config.train.device
        )
