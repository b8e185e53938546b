"""`agent.init_from`: starting a run from the weights of a stored policy."""

from dataclasses import replace

from ...agents.units.units import learned
from ...core.config.agent import DqnSection
from ...core.config.fields import split_code
from ...core.config.loader import ConfigLayer, Sources
from ...core.config.network import CustomNetwork
from ...core.config.parts import SupportHead
from ...core.config.rules import with_support
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...core.spaces.interface import Interface
from ...core.types import State, Weights
from .policy_file import StoredPolicy, read_weights

KEY = "agent.init_from"
_NORMALIZING = ("normalize_observations", "normalize_rewards")


def with_inherited_defaults(sources: Sources) -> Sources:
    """Make the network, memory and normalisation of the policy that `agent.init_from` names the defaults."""
    config = sources.validate()
    if not isinstance(config.agent, DqnSection) or config.agent.init_from is None:
        return sources
    with sources.blame():
        source = _read(config.agent.init_from).spec.config.dqn
    agent = source.model_dump(include={"actions", "network", "dueling", *_NORMALIZING})
    agent |= {"memory": source.memory.model_dump()} if source.memory else {}
    if isinstance(source.network, CustomNetwork):  # The config must name the code itself.
        del agent["network"]["kind"], agent["network"]["kwargs"]
    return replace(sources, layers=[ConfigLayer(KEY, {"agent": agent}), *sources.layers])


def first_weights(config: Config, own: Weights, interface: Interface) -> Weights | None:
    """Return the weights that `agent.init_from` names, which must have the shapes of the network's `own`."""
    source = config.agent.init_from
    if source is None:
        return None
    stored = _read(source)
    remedy = "Give this run the same network and head, for instance by extending that run's config.yaml."
    heads = [_head(each) for each in (stored.spec.config, config)]
    if heads[0] != heads[1]:
        raise ConfigError(KEY, f"{source} has the head {heads[0]}, not {heads[1]}. {remedy}")
    for name in sorted(own.keys() | learned(stored.weights).keys()):
        there, here = (
            weights[name].shape if name in weights else "absent" for weights in (stored.weights, own)
        )
        if there != here:
            raise ConfigError(KEY, f"{name} is {there} in {source}, but {here} here. {remedy}")
    _check_units(stored, config, interface)
    return stored.weights


def _read(source: str) -> StoredPolicy:
    try:
        stored = read_weights(source, "best")
    except InputError as error:
        raise ConfigError(KEY, str(error)) from error
    if not isinstance(stored.spec.config.agent, DqnSection):
        raise ConfigError(KEY, f"{source} is a search. Train its best_config.yaml instead.")
    return stored


def _head(config: Config) -> State:
    """Return the keys that decide what a head's outputs mean. A user's head is known by its class's name."""
    head = config.dqn.head
    head = with_support(head, config) if isinstance(head, SupportHead) else head
    return head.model_dump(include={"v_min", "v_max"}) | {"kind": split_code(head.kind)[1] or head.kind}


def _choices(interface: Interface) -> list[object]:
    """Return the keys and sizes of an action's choices, if it has several. Their values may change."""
    codec = interface.action_codec
    return [*codec.sizes, *(array.path for array in codec.arrays)] if codec and len(codec.sizes) > 1 else []


def _check_units(stored: StoredPolicy, config: Config, interface: Interface) -> None:
    """Refuse weights that would be given their inputs in other units than they were trained on."""
    source, there = config.agent.init_from, stored.spec.interface
    if there.spaces.choices != interface.spaces.choices:
        problem = f"the Q values of {source} stand for other actions than this run's."
        raise ConfigError(KEY, f"{problem} Give this run the same agent.actions and env.bins.")
    if all(choices := [_choices(each) for each in (there, interface)]) and choices[0] != choices[1]:
        problem = f"the Q values of {source} stand for other actions than this run's."
        raise ConfigError(KEY, f"{problem} Give the action space the same choices, in the same order.")
    if config.dqn.normalize_observations and not stored.spec.config.dqn.normalize_observations:
        problem = f"{source} was trained on observations as they are. Set this to false, as it was there."
        raise ConfigError("agent.normalize_observations", problem)
    if there.encoder.scalings() != interface.encoder.scalings():
        problem = f"{source} scales its observations otherwise than this run would."
        raise ConfigError(KEY, f"{problem} Give this run the same env.rescale, and the same bounds.")
    if "units.gain" in stored.weights and there.spaces.unpacked.shape != interface.spaces.unpacked.shape:
        shapes = [each.spaces.unpacked.shape for each in (there, interface)]
        raise ConfigError(KEY, f"{source} has observations of the shape {shapes[0]}, not {shapes[1]}.")
    if (
        "units.value_scale" in stored.weights
        and isinstance(config.dqn.head, SupportHead)
        and config.dqn.head.is_given
    ):
        raise ConfigError(
            "agent.head", f"the head's support in {source} follows its rewards. Set no v_min or v_max."
        )
