"""Builds a user's mixer, and tries it on made-up values before the run."""

from functools import partial

import torch
from torch import nn

from ....agents.parts import Context, prepare
from ....agents.tensors import seeded_torch
from ....core.config.parts import CustomMixer, MixerConfig
from ....core.errors import RunError
from ....core.seeds import generator
from ....core.usercode.code import UserCode
from ....core.usercode.errors import call_with_kwargs
from ....engine.factory.parts import Role, check_methods, keywords_of, refusal
from ....engine.factory.rehearsal import try_optional_methods, trying

_KEY, _BATCH = "agent.mixer", 64
MIXER = Role(
    MixerConfig,
    "A mixer is a torch.nn.Module that is built as Name(agents, state_size, **kwargs). Its "
    "forward(values, states) maps [batch, agents] and [batch, state_size] to [batch], and never falls as a "
    "value rises",
    {"__call__": ("values", "states")},
)


def build_own_mixer(
    section: CustomMixer, code: UserCode, context: Context, agents: int, size: int
) -> nn.Module:
    make = partial(call_with_kwargs, f"{_KEY}.kwargs", code.load(f"{_KEY}.kind", section.kind))
    with seeded_torch(generator(context.config.seed, "mixer"), torch.device("cpu")), trying(MIXER, _KEY):
        if not isinstance(mixer := make(keywords_of(section), agents, size), nn.Module):
            raise refusal(MIXER, _KEY, f"{type(mixer).__name__} is no torch.nn.Module")
        check_methods(MIXER, _KEY, mixer)
        prepare(mixer, context)
    return mixer


def rehearse_mixer(mixer: nn.Module, agents: int, size: int) -> None:
    """Refuse a mixer of the wrong shape, or one under which an agent's best action is not the team's."""
    with seeded_torch(generator(0, "mixer"), torch.device("cpu")), trying(MIXER, _KEY), torch.enable_grad():
        values = torch.randn(_BATCH, agents, requires_grad=True)
        mixed = mixer(values.clone(), torch.randn(_BATCH, size))
        if not isinstance(mixed, torch.Tensor) or mixed.shape != (_BATCH,):
            found = tuple(mixed.shape) if isinstance(mixed, torch.Tensor) else type(mixed).__name__
            raise RunError(f"for a batch of {_BATCH} it gave {found}")
        (slopes,) = torch.autograd.grad(mixed.sum(), values)
        if not (slopes >= -1e-6).all() or not slopes.any():
            raise RunError(
                "it does not rise with each agent's value, so their best actions are not the team's"
            )
        try_optional_methods(mixer)
