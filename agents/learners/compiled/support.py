"""Which configs the compiled learner takes. Whatever is not listed here goes to the torch learner."""

from numba.core import config

from ....core.config.agent import DqnSection
from ....core.config.fields import Section, shown
from ....core.config.network import (
    ConvLayer,
    ConvNetwork,
    DataEfficientNetwork,
    ImageNetwork,
    MlpNetwork,
    NatureNetwork,
)
from ....core.config.parts import (
    AdamOptimizer,
    C51Head,
    GreedyBackup,
    HlGaussHead,
    QuantileHead,
    ScalarHead,
    SoftBackup,
)
from ....core.kernels.program import can_draw
from ....core.types import Spaces

_IMAGE_KEYS = {"kind", "hidden", "layer_norm", "channels", "standardize", "conv_norm"}

SUPPORTED: dict[type[Section], set[str]] = {
    DqnSection: {
        "kind",
        "network",
        "head",
        "backup",
        "optimizer",
        "double",
        "dueling",
        "noisy",
        "noise_scale",
        "adam_eps",
        "grad_clip",
    },
    MlpNetwork: {"kind", "hidden", "layer_norm"},
    ConvNetwork: _IMAGE_KEYS | {"layers"},
    ConvLayer: {"channels", "kernel", "stride"},
    NatureNetwork: _IMAGE_KEYS,
    DataEfficientNetwork: _IMAGE_KEYS,
    ScalarHead: {"kind", "loss"},
    C51Head: {"kind", "atoms", "v_min", "v_max", "clip_returns"},
    HlGaussHead: {"kind", "atoms", "v_min", "v_max", "clip_returns", "sigma"},
    QuantileHead: {"kind", "quantiles", "kappa"},
    GreedyBackup: {"kind"},
    SoftBackup: {"kind", "temperature", "alpha", "clip"},
    AdamOptimizer: {"kind"},
}
"""The exact types of section that the kernels implement, each with the keys that may have any value."""

OUTSIDE_THE_LEARNER = {
    *("gamma", "lr", "target", "epsilon", "exploration", "random_shift", "init_from", "backend"),
    *("normalize_observations", "normalize_rewards", "random_brightness", "resets"),
}
"""The keys of `agent` that other code handles, in the same way for both learners."""

DECLINED: dict[type[Section], set[str]] = {
    DqnSection: {"losses", "memory"},
    AdamOptimizer: {"betas", "weight_decay"},
}
"""The keys that the kernels take only at their defaults."""


def why_not_compiled(agent: DqnSection, spaces: Spaces | None = None) -> str | None:
    """Return the setting that needs the torch learner, if there is one."""
    if config.DISABLE_JIT:  # pyright: ignore[reportAttributeAccessIssue]
        return "NUMBA_DISABLE_JIT"
    if not can_draw():
        return "this version of NumPy"
    if spaces and spaces.segments and isinstance(agent.network, ImageNetwork):
        return f"agent.network.kind: {agent.network.kind} on a Dict or Tuple"
    return _obstacle(agent, "agent")


def _obstacle(section: Section, prefix: str) -> str | None:
    if type(section) not in SUPPORTED:
        return f"{prefix}.kind: {getattr(section, 'kind', type(section).__name__)}"
    for key, value in section:
        if key in SUPPORTED[type(section)]:
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, Section) and (obstacle := _obstacle(inner, f"{prefix}.{key}")):
                    return obstacle
        elif not (type(section) is DqnSection and key in OUTSIDE_THE_LEARNER) and not _is_off(section, key):
            return f"{prefix}.{key}" + ("" if isinstance(value, list | Section) else f": {shown(value)}")
    return None


def _is_off(section: Section, key: str) -> bool:
    """Whether a declined key has its default. A key that is in no list never counts as off."""
    default = type(section).model_fields[key].get_default(call_default_factory=True)
    return key in DECLINED.get(type(section), ()) and getattr(section, key) == default
