"""Builds the torch network and learner. Import this file only where torch is needed."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import torch

from ...agents.backups import Backup
from ...agents.heads import Head, with_defaults
from ...agents.learners.compiled.torch_parts import TorchParts
from ...agents.learners.optimizers import Optimizer, Parameters, TorchOptimizer
from ...agents.learners.recurrent import RecurrentLearner
from ...agents.learners.torch_learner import TorchLearner
from ...agents.losses.base import WeightedLoss
from ...agents.networks.convolutions import ConvEncoder, ImpalaEncoder, MixedEncoder
from ...agents.networks.encoders import CustomEncoder, Encoder
from ...agents.networks.q_network import QNetwork
from ...agents.networks.recurrent import RecurrentQNetwork
from ...agents.parts import Context, prepare
from ...agents.tensors import advising_on_memory, seeded_torch
from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import split_code
from ...core.config.network import CustomNetwork, ImageNetwork, ImpalaNetwork, KindNetwork, MlpNetwork
from ...core.config.parts import AdamOptimizer, CustomOptimizer, RmsPropOptimizer
from ...core.config.schedule import peak
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.seeds import generator
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs
from .parts import BACKUP, HEAD, LOSS, OPTIMIZER, build_part, check_methods, find_class, keywords_of, refusal
from .rehearsal import trying


def build_network(
    config: Config, code: UserCode, spaces: Spaces, device: str = "cpu", bfloat16: bool = False
) -> QNetwork:
    encoder, head = _build_encoder(config, code, spaces), build_head(config, code, spaces, device)
    network = RecurrentQNetwork if config.dqn.memory else QNetwork
    return network(config.dqn, spaces, encoder, head, config.seed).place(torch.device(device), bfloat16)


def _build_encoder(config: Config, code: UserCode, spaces: Spaces) -> Encoder:
    rng = generator(config.seed, "encoder")
    match network := config.dqn.network:
        case MlpNetwork():
            return Encoder(math.prod(spaces.unpacked.stack))
        case ImageNetwork():
            convolve = partial(
                ImpalaEncoder if isinstance(network, ImpalaNetwork) else ConvEncoder, network, rng=rng
            )
            return MixedEncoder(spaces, convolve) if spaces.segments else convolve(spaces)
        case KindNetwork():
            return resolve_name(network.ENCODER)(network, spaces, rng)
        case CustomNetwork():
            module = code.load("agent.network.kind", network.kind)
            return CustomEncoder(
                partial(call_with_kwargs, "agent.network.kwargs", module, network.kwargs),
                spaces.unpacked,
                rng,
            )


def build_head(config: Config, code: UserCode, spaces: Spaces, device: str = "cpu") -> Head:
    with seeded_torch(generator(config.seed, "head"), torch.device(device)):
        head = with_defaults(build_part(HEAD, "agent.head", config.dqn.head, code))
        prepare(head, Context(config, spaces.unpacked, device))
    if not isinstance(head.atoms, int) or head.atoms < 1:
        raise refusal(
            HEAD, "agent.head", f"its atoms must be a whole number of at least 1, not {head.atoms!r}"
        )
    return head


def head_size(config: Config, code: UserCode, spaces: Spaces) -> tuple[int, int]:
    """Return the head's outputs for each action, and the number of taus that it draws for a transition."""
    head = build_head(config, code, spaces)
    with trying(HEAD, "agent.head"):
        taus = head.fractions(1, generator(0, "taus"))
        return head.atoms, 1 if taus is None else taus.shape[1]


def build_torch_parts(config: Config, code: UserCode, spaces: Spaces) -> TorchParts:
    """Build the parts to run beside the compiled network. Raises `NeedsModule` if they cannot."""
    backup, losses = _build_backup_and_losses(config, code, spaces, "cpu")
    return TorchParts(build_head(config, code, spaces), backup, losses, Context(config, spaces.unpacked))


def _build_backup_and_losses(
    config: Config, code: UserCode, spaces: Spaces, device: str
) -> tuple[Backup, dict[str, WeightedLoss]]:
    agent = config.dqn
    with seeded_torch(generator(config.seed, "construction"), torch.device(device)):
        if agent.OWN_BACKUP:
            backup = resolve_name(agent.OWN_BACKUP)(spaces.actions)
        else:
            backup = build_part(BACKUP, "agent.backup", agent.backup, code)
        return backup, _build_losses(config, code)


@advising_on_memory()
def build_torch_learner(
    config: Config, code: UserCode, spaces: Spaces, learner: Callable[..., TorchLearner] | None = None
) -> TorchLearner:
    """Build the learner. A kind may bring a subclass of its own as `learner`."""
    agent, device = config.dqn, config.train.device
    backup, losses = _build_backup_and_losses(config, code, spaces, device)
    make_network = partial(build_network, config, code, spaces, device, config.train.precision == "bfloat16")
    context = Context(config, spaces.unpacked, device)
    optimizer, bootstraps = _optimizer(config, code, context), not isinstance(config.buffer, RolloutBuffer)
    learner = learner or (RecurrentLearner if agent.memory else TorchLearner)
    return learner(agent, make_network, backup, config.seed, losses, optimizer, context, bootstraps)


def _build_losses(config: Config, code: UserCode) -> dict[str, WeightedLoss]:
    """Each loss is named for its class, as `loss_Penalty`, with its place in the list if two share one."""
    sections = config.dqn.losses
    names = [f"loss_{split_code(section.kind)[1] or section.kind}" for section in sections]
    return {
        name if names.count(name) == 1 else f"{name}_{index}": WeightedLoss(
            section.weight, build_part(LOSS, f"agent.losses.{index}", section, code)
        )
        for index, (name, section) in enumerate(zip(names, sections, strict=True))
    }


def _optimizer(config: Config, code: UserCode, context: Context) -> Callable[[Parameters], Optimizer] | None:
    """Return what builds the optimizer, or None for the learner's own fused Adam."""
    agent, key = config.dqn, "agent.optimizer"
    if (section := agent.optimizer).model_dump() == AdamOptimizer().model_dump():
        return None
    found = find_class(OPTIMIZER, key, section.kind, code)
    if not (inspect.isclass(found) and issubclass(found, torch.optim.Optimizer)):
        raise refusal(OPTIMIZER, key, f"{section.kind} is no optimizer")
    keywords = keywords_of(section)
    if "lr" in keywords:
        raise refusal(OPTIMIZER, key, "agent.lr sets the learning rate, so kwargs must not")
    keywords["lr"] = peak(agent.lr)
    if not isinstance(section, RmsPropOptimizer | CustomOptimizer):
        keywords |= {"eps": agent.adam_eps, "betas": tuple(section.betas)}

    def make(parameters: list[torch.Tensor]) -> Any:
        try:
            optimizer = call_with_kwargs(f"{key}.kwargs", found, keywords, parameters)
        except ValueError as error:  # torch's optimizers refuse a setting in this way.
            raise ConfigError(f"{key}.kwargs", f"{found.__name__} refuses them: {error}.") from error
        check_methods(OPTIMIZER, key, optimizer)
        with seeded_torch(generator(config.seed, "optimizer"), torch.device(context.device)):
            prepare(optimizer, context)
        return optimizer

    return partial(TorchOptimizer, make=make, clip=agent.grad_clip)
