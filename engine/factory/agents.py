"""Builds a DQN variant from its config. Torch is imported only if the config needs it."""

from typing import TYPE_CHECKING

from ...agents.augmentation import Augmentation, RandomBrightness, RandomShift, chained
from ...agents.dqn import Dqn
from ...agents.exploration.base import Exploration
from ...agents.learners.base import Learner, QFunction
from ...agents.learners.compiled.learner import CompiledLearner
from ...agents.learners.compiled.network import CompiledNetwork
from ...agents.learners.compiled.support import has_kernels, why_not_compiled
from ...agents.parts import Context, method_of, prepare
from ...agents.resets import PeriodicResets
from ...core.config.agent import DqnSection
from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import with_value
from ...core.config.parts import CustomHead, SupportHead
from ...core.config.rules import with_support
from ...core.config.schema import Config
from ...core.seeds import generator
from ...core.types import Spaces, Weights
from ...core.usercode.code import UserCode
from .parts import EXPLORATION, build_part

if TYPE_CHECKING:
    from ...agents.networks.q_network import QNetwork


def acts_with_torch(config: Config, spaces: Spaces) -> bool:
    """Whether a loaded policy runs on torch. It has its run's network, so that it rounds as in training."""
    return isinstance(config.dqn.head, CustomHead) or not _has_compiled_network(config, spaces)


def _has_compiled_network(config: Config, spaces: Spaces) -> bool:
    agent = config.dqn
    if agent.backend == "auto" and isinstance(agent.head, CustomHead):  # It may need the torch network.
        return False
    return agent.backend != "torch" and why_not_compiled(agent, spaces) is None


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
        config, head = self._config, None
        if not _has_compiled_network(config, self._spaces):
            return self.torch_network(step)
        if isinstance(config.dqn.head, CustomHead):
            from ...agents.learners.compiled.torch_head import TorchHead

            head = TorchHead(self.torch_network(step).head)
        return CompiledNetwork(_with_settled_head(config), self._spaces, config.seed, head)

    def torch_network(self, step: int = 0) -> "QNetwork":
        from .torch_parts import build_network

        network = build_network(self._config, self._code, self._spaces)
        if set_step := method_of(network.head, "set_step"):
            set_step(step)
        return network

    def learner(self) -> Learner:
        config, code, spaces = self._config, self._code, self._spaces
        if config.dqn.backend != "compiled":
            from .torch_parts import build_torch_learner

            return build_torch_learner(config, code, spaces)
        arguments = _with_settled_head(config), spaces, config.seed, self._bootstraps
        if has_kernels(config.dqn):
            return CompiledLearner(*arguments)
        from ...agents.learners.compiled.hybrid import HybridLearner
        from .torch_parts import build_network, build_torch_parts

        parts = build_torch_parts(config, code, spaces)
        return HybridLearner(*arguments, parts, build_network(config, code, spaces))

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
