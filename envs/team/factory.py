"""Builds the algorithm of a team that learns through a mixer."""

from functools import partial
from typing import TYPE_CHECKING

from ...agents.networks.layout import Layer
from ...agents.parts import Context
from ...core.config.parts import CustomMixer, QmixMixer
from ...core.config.schema import Config
from ...core.types import Weights
from ...core.usercode.code import UserCode
from ...engine.factory.agents import DqnFactory
from .mixing.batches import States
from .mixing.compiled import CompiledMixing
from .mixing.dqn import MixedDqn, MixingLearner
from .mixing.qmix import hypernetworks
from .rows import Rows

if TYPE_CHECKING:
    from torch import nn


class MixingFactory(DqnFactory):
    """Builds a mixer and its learner, around the network and the other parts of a single agent."""

    def __init__(self, config: Config, code: UserCode, rows: Rows) -> None:
        super().__init__(config, code, rows.agent_spaces)
        self._rows = rows
        self.state_size = States(rows, config.dqn).size

    def hypernetworks(self) -> dict[str, list[Layer]]:
        mixer = self._config.dqn.mixer
        return (
            hypernetworks(mixer, self._rows.agents, self.state_size) if isinstance(mixer, QmixMixer) else {}
        )

    def torch_mixer(self, device: str = "cpu") -> "nn.Module":
        from .mixing.own_mixer import build_own_mixer
        from .mixing.torch_learner import Qmix, Sum

        config, section = self._config, self._config.dqn.mixer
        if isinstance(section, CustomMixer):
            context = Context(config, self._spaces.unpacked, device)
            mixer = build_own_mixer(section, self._code, context, self._rows.agents, self.state_size)
            return mixer.to(device)
        return (Qmix(chains, config.seed) if (chains := self.hypernetworks()) else Sum()).to(device)

    def learner(self) -> MixingLearner:
        config, agents = self._config, self._rows.agents
        if config.dqn.backend == "compiled":
            common = config.dqn, self._spaces, config.seed, self._bootstraps
            return CompiledMixing(*common, agents, self.state_size, self.hypernetworks())
        from ...engine.factory.torch_parts import build_torch_learner
        from .mixing.torch_learner import RecurrentMixing, TorchMixing

        make_mixer = partial(self.torch_mixer, config.train.device)
        learner = partial(RecurrentMixing if config.dqn.memory else TorchMixing, make_mixer)
        built = build_torch_learner(config, self._code, self._spaces, learner)
        assert isinstance(built, MixingLearner)
        return built

    def algorithm(self, weights: Weights | None = None) -> MixedDqn:
        config, learner = self._config, self.learner()
        if weights is not None:
            learner.online.load_weights(weights)
            learner.sync_target(1.0)
        parts = self.augmentation(), self.exploration(), self.resets(), self._bootstraps, config.train.device
        return MixedDqn(self._rows, States(self._rows, config.dqn), config.dqn, learner, config.seed, *parts)
