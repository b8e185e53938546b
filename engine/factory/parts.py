"""The one look-up from a part's config section to its object, for built-ins and users' classes alike."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import ValidationError

from ...agents.parts import method_of
from ...core.config.explain import explain
from ...core.config.fields import PartSection, Section, UserPart, is_user_code, kind_name, sections_in
from ...core.config.parts import BackupConfig, ExplorationConfig, HeadConfig, LossConfig, OptimizerConfig
from ...core.config.train import CustomCallback
from ...core.errors import ConfigError
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs
from ...core.wording import clipped, did_you_mean


class Role(NamedTuple):
    """What is asked of one sort of part, such as a head or a backup, and which built-ins it has."""

    sections: Any
    """The union of its sections. That of a built-in names its class."""
    protocol: str
    """What a user's class is expected to do, for error messages."""
    methods: dict[str, tuple[str, ...]]
    """The arguments of each method that a class may have."""
    required: str | None = "__call__"


HEAD = Role(
    HeadConfig,
    "A head has loss(taken, target, fractions), which gives the losses [batch] and the errors [batch] of two "
    "tensors [batch, atoms]. It may have atoms, mean(outputs) from [..., atoms] to [...], and "
    "target(next_outputs, policy, rewards, discounts), which gives [batch, atoms]",
    {
        "loss": ("taken", "target", "fractions"),
        "mean": ("outputs",),
        "target": ("next_outputs", "policy", "rewards", "discounts"),
        "fractions": ("batch", "rng"),
    },
    required="loss",
)
BACKUP = Role(
    BackupConfig,
    "A backup is called as backup(batch, next_values, target_values), and gives two tensors: the weights "
    "over next actions [batch, actions], and the rewards [batch]",
    {"__call__": ("batch", "next_values", "target_values")},
)
LOSS = Role(
    LossConfig,
    "A loss is called as loss(batch, q_values, network), and gives a tensor [batch] that has gradients",
    {"__call__": ("batch", "q_values", "network")},
)
EXPLORATION = Role(
    ExplorationConfig,
    "An exploration is called as explore(q_values, masks, step, rng), and gives a NumPy array with one legal "
    "action for each environment",
    {"__call__": ("q_values", "masks", "step", "rng"), "start_episode": ("env",)},
)
OPTIMIZER = Role(
    OptimizerConfig,
    "An optimizer is a subclass of torch.optim.Optimizer, which is built as Name(parameters, lr=..., "
    "**kwargs), and whose step() needs no closure",
    {"step": ()},
    required="step",
)
CALLBACK = Role(
    CustomCallback,
    "A callback has at least one of on_log(run, metrics), on_metrics(run, metrics), "
    "on_evaluation(run, metrics), on_checkpoint(run) and on_end(run)",
    {
        "on_log": ("run", "metrics"),
        "on_metrics": ("run", "metrics"),
        "on_evaluation": ("run", "metrics"),
        "on_checkpoint": ("run",),
        "on_end": ("run",),
    },
    required=None,
)

_ANY_PART = {
    "prepare": ("context",),
    "set_step": ("step",),
    "set_reward_scale": ("scale",),
    "metrics": (),
    "state": (),
    "load_state": ("state",),
}


def find_class(role: Role, key: str, kind: str, code: UserCode) -> Callable[..., Any]:
    """Return the class that the `kind` of the section under `key` names."""
    if is_user_code(kind):
        return code.load(f"{key}.kind", kind)
    sections = [each for each in sections_in(role.sections) if issubclass(each, PartSection)]
    reference = next((each.CLASS for each in sections if kind_name(each) == kind), kind)
    module_name, _, name = reference.partition(":")
    try:
        module = import_module(module_name)
    except (ImportError, ValueError, TypeError) as error:
        problem = f"{clipped(module_name)} cannot be imported: {error}."
        raise ConfigError(f"{key}.kind", f"{problem} Install its package, or write file.py:Name.") from error
    if not inspect.isclass(getattr(module, name, None)):
        hint = did_you_mean(name, [other for other, value in vars(module).items() if inspect.isclass(value)])
        raise ConfigError(f"{key}.kind", f"{module.__name__} has no class {clipped(name)}.{hint}")
    return getattr(module, name)


def keywords_of(section: Section) -> dict[str, Any]:
    """Return a part's keyword arguments, as a copy that its constructor may change."""
    keys = section.model_dump(exclude={"kind", "weight"})
    return keys["kwargs"] if isinstance(section, UserPart) else keys


def build_part(role: Role, key: str, section: Any, code: UserCode) -> Any:
    """Build the part of the section under `key`, and refuse one whose methods do not fit its role."""
    found = find_class(role, key, section.kind, code)
    if inspect.isfunction(found) and _is_the_call(role, found, keywords_of(section)):
        problem = f"{found.__name__} is a function, but a part is a class. Make it the {role.required} of one"
        raise refusal(role, key, problem)
    try:
        part = call_with_kwargs(f"{key}.kwargs", found, keywords_of(section))
    except ValidationError as error:  # A subclass of a built-in takes the built-in's keys.
        fault = explain(error)
        raise ConfigError(f"{key}.kwargs.{fault.key}", fault.problem) from error
    except TypeError as error:
        if "abstract" not in str(error):
            raise
        raise refusal(role, key, str(error)) from None
    check_methods(role, key, part)
    return part


def _is_the_call(role: Role, function: Callable[..., Any], keywords: dict[str, Any]) -> bool:
    """Whether a function awaits the arguments of the role's call, and so is not one that builds a part."""
    parameters = inspect.signature(function).parameters.values()
    awaited = [each for each in parameters if each.default is each.empty and each.name not in keywords]
    return role.required is not None and len(awaited) >= len(role.methods[role.required])


def check_methods(role: Role, key: str, part: Any) -> None:
    name = type(part).__name__
    for method_name, arguments in (role.methods | _ANY_PART).items():
        is_call = method_name == "__call__"
        method = (method_of(part, "forward") if is_call else None) or method_of(part, method_name)
        if method is None:
            if method_name == role.required:
                raise refusal(role, key, f"{name} has no method {method_name}")
            continue
        signature = inspect.signature(method)
        offered = {"observations": None} if is_call and "observations" in signature.parameters else {}
        try:
            signature.bind(*arguments, **(offered if role is EXPLORATION else {}))
        except TypeError as error:
            raise refusal(
                role, key, f"{name}.{method_name} cannot take ({', '.join(arguments)}): {error}"
            ) from None
    if (method_of(part, "state") is None) != (method_of(part, "load_state") is None):
        raise ConfigError(f"{key}.kind", f"{name} needs both state() and load_state(state), or neither.")


def refusal(role: Role, key: str, problem: str) -> ConfigError:
    return ConfigError(f"{key}.kind", f"{problem.rstrip('.')}. {role.protocol}.")
