"""The `env` section of a hyperparameter search, with its defaults and limits."""

from collections.abc import Callable, Collection
from os.path import isfile, realpath
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from ....core.config.env import Anchor, Copies, EnvSection, Sections
from ....core.config.fields import AnyCase, Count, Flag, Mark, Section, SharedAs, Tree, lower, shown
from ....core.errors import ConfigError
from .agent import ContinuousSection
from .objective import BurnIn, ObjectiveSection, burn_in_entries
from .space import (
    MAX_PARAMETERS,
    Parameter,
    builtin_space,
    by_dotted_name,
    in_order_of_dependence,
    map_values,
)

IMPLIED = {
    "train.steps": "a search's length is env.trials. Set that instead.",
    "train.every": "a search learns after each trial. Set train.updates instead.",
    "buffer.n_step": "each transition of a search reaches to the end of its trial. Remove it.",
    "eval.every": "a search evaluates nothing while it trains. Remove it.",
}
"""The keys that follow from `env`, each with the error for a user who gives it another value."""
_ENSEMBLE_KEYS = (
    *("agent.ensemble", "agent.hidden", "agent.lr", "agent.candidates", "agent.optimism"),
    *("train.batch_size", "train.updates"),
)
"""The keys that only the ensemble reads."""
_WHOLE_BUFFER = 4096
_FIRST_TRIALS = 6
_SCRIPTS = (".py", ".sh", ".R", ".jl", ".js", ".rb", ".pl", ".lua")


class SearchEnv(EnvSection):
    kind: Literal["search"] = "search"
    """A hyperparameter search. An episode is a trial, and each step chooses one parameter."""
    objective: ObjectiveSection
    """The function, program or config to tune, with the keys below."""
    direction: Annotated[Annotated[Literal["minimize", "maximize"], AnyCase] | None, Mark.SETTING] = None
    """`minimize` or `maximize`. `null` maximises the return of a `config`, and minimises any other score."""
    trials: Annotated[Count, Field(le=1_000_000), Mark.SETTING, Mark.CHANGEABLE] = 100
    """The number of trials to run. Burn-in does not count."""
    space: Annotated[
        dict[str, Parameter],
        Field(max_length=MAX_PARAMETERS),
        BeforeValidator(by_dotted_name),
        Mark.SETTING,
        Mark.INPUTS,
    ] = Field(default_factory=dict)
    """The parameters to tune, by name, each with the keys below. A `builtin` has its own: `x1`, `x2`, ..."""
    burn_in: Annotated[list[BurnIn], BeforeValidator(burn_in_entries), Mark.SETTING, Mark.COPIED] = Field(
        default_factory=list
    )
    """Trials that are known already: a path, or a list of paths and of mappings with the keys below."""
    reward: Annotated[Literal["terminal", "every_step"], AnyCase, Mark.SETTING] = "terminal"
    """When the agent is paid a trial's score: at its last step (`terminal`), or at `every_step`."""
    count: Annotated[Copies, Mark.SETTING, Mark.CHANGEABLE] = 1
    """How many trials run [at a time](search.md#parallel-trials), each in a process of its own."""
    cluster: Annotated[
        Annotated[str, Field(min_length=1)] | None, Mark.INCIDENTAL, Mark.CHANGEABLE, SharedAs(None)
    ] = None
    """The address of a Dask scheduler, on whose workers the trials then run."""
    prune: Annotated[Flag, Mark.SETTING] = False
    """[End hopeless trials early](search.md#pruning), by the scores that they report on the way."""
    give_up_after: Annotated[Count, Mark.INCIDENTAL, Mark.CHANGEABLE] = 5
    """The search stops with an error if this many trials fail before any has worked."""

    history: ClassVar[int] = 1

    KIND: ClassVar[str] = "rlrun.envs.search.kind:Search"
    AGENTS: ClassVar[tuple[type[Section], ...]] = (ContinuousSection,)
    DEFAULTS: ClassVar[Tree] = {
        "buffer": {"kind": "elite", "capacity": None},
        "agent": {"kind": "continuous"},
        "train": {"warmup": 0, "updates": 20},
    }
    TAKES: ClassVar[tuple[type[Section], ...]] = (ContinuousSection,)
    LENGTH_KEY: ClassVar[str] = "env.trials"
    UNSTORED: ClassVar[tuple[str, ...]] = (*IMPLIED, "eval")
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"burn_in": {"$ref": "#/$defs/BurnIn"}}

    @property
    def id(self) -> str:
        objective = self.objective
        name = objective.builtin or objective.python or (objective.command or ["a config"])[0]
        return f"a search of {name}"

    @property
    def copies(self) -> int:
        """The agent plays one trial after another, in the order in which they end."""
        return 1

    @property
    def sign(self) -> int:
        """1 if higher scores are better, and -1 if lower ones are."""
        return 1 if self.direction == "maximize" else -1

    def uncopied_files(self) -> list[Path]:
        """List the command's program and scripts within its folder. Its other files may be its output."""
        folder, words = Path(realpath(self.objective.folder or ".")), self.objective.command or []
        paths = [folder / word for word in words if word.endswith(_SCRIPTS) or word == words[0]]
        return [path for path in paths if isfile(path) and Path(realpath(path)).is_relative_to(folder)]  # noqa: PTH113 (never raises)

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """Let a layer override part of a built-in function's space.

        A layer that names another objective inherits neither that space nor the burn-in.
        """
        if not (builtin := _builtin(base)):
            return base
        own, space = builtin_space(builtin), layer.get("space")
        if layer.get("objective") and _builtin(layer) != builtin:
            dropped = {"burn_in", "space"} if base.get("space") == own else {"burn_in"}
            return {key: value for key, value in base.items() if key not in dropped}
        if not base.get("space") and isinstance(space, dict) and space.keys() <= own.keys():
            return base | {"space": own}
        return base

    @classmethod
    def anchor_paths(cls, env: Tree, anchor: Anchor) -> None:
        if "burn_in" in env:
            env["burn_in"] = burn_in_entries(env["burn_in"])
            for entry in env["burn_in"]:
                if isinstance(entry, dict) and isinstance(entry.get("file"), str):
                    entry["file"] = anchor.path("env.burn_in", entry["file"])
        if isinstance(objective := env.get("objective"), dict):
            if isinstance(folder := objective.get("folder", "." if "command" in objective else None), str):
                objective["folder"] = realpath(anchor.path("env.objective.folder", folder))
            if isinstance(tuned := objective.get("config"), str | dict):
                objective["config"] = anchor.config("env.objective.config", tuned)

    @classmethod
    def map_settings(cls, values: Tree, change: Callable[[str, str, Any], Any]) -> Tree:
        """Pass on the values of a tuned config's keys: in `choices` and in a `when`."""
        objective = values.get("objective")
        if isinstance(objective, dict) and any(map(objective.get, ("python", "command", "builtin"))):
            return values
        return values | {"space": map_values(values["space"], change)} if "space" in values else values

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        if not isinstance(agent := config.agent, ContinuousSection):
            raise ConfigError("agent.kind", "a search's actions are values in [0, 1]. Use continuous.")
        space, gamma = _space(self), 1.0 if self.reward == "terminal" else 0.0
        if agent.gamma not in (None, gamma):
            problem = f"with this env.reward, only {gamma:g} makes each step's return the trial's score."
            raise ConfigError("agent.gamma", f"{problem} Give that, or null.")
        size = len(space)
        implied = dict.fromkeys(IMPLIED, size) | {"train.steps": size * self.trials}
        for key in IMPLIED.keys() & given:
            section, name = key.split(".")
            if getattr(getattr(config, section), name) not in (implied[key], None):
                raise ConfigError(key, IMPLIED[key])
        for key in sorted(key for key in given if key.startswith("eval.") and key not in IMPLIED):
            raise ConfigError(key, IMPLIED["eval.every"])
        defaults = {
            # A trial is `size` transitions, so the elite half of a batch holds the best eight trials or so.
            "train.batch_size": min(max(16 * size, 64), 256),
            "train.log_every": 5 * size,
            "train.checkpoint_every": 20 * size,
        }
        model = _model(agent, given)
        fixed: dict[str, Any] = {}
        if model == "gp":  # Each update conditions it on one batch, which must hold every trial if it can.
            batch = min(_WHOLE_BUFFER, max((config.buffer.capacity or _WHOLE_BUFFER + size) - size, 1))
            fixed = {"train.batch_size": batch, "train.updates": 1, "buffer.replacement": False}
            defaults["agent.random_trials"] = _FIRST_TRIALS
        direction = self.direction or ("minimize" if self.objective.config is None else "maximize")
        own = {"env.space": space, "env.direction": direction, "agent.gamma": gamma, "agent.model": model}
        if self.objective.config is not None:  # Stored with the search, its trials keep their meaning too.
            own["env.objective.config"] = {"format": config.format} | self.objective.config
        return own | implied | {key: defaults[key] for key in defaults.keys() - given} | fixed

    def check(self, config: Sections) -> None:
        if config.train.overlap:
            problem = "a search must learn from each trial's score before it chooses the next trial."
            raise ConfigError("train.overlap", f"{problem} Use false.")
        problem = "a search's small networks run on the CPU in float32. Use auto."
        if config.train.device not in ("auto", "cpu"):
            raise ConfigError("train.device", problem)
        if config.train.precision == "bfloat16":
            raise ConfigError("train.precision", problem)


def _model(agent: ContinuousSection, given: Collection[str]) -> str:
    for key in _ENSEMBLE_KEYS:
        if key in given and agent.model is None:
            problem = "only the ensemble reads it, and a search's default model is gp."
            raise ConfigError(key, f"{problem} Add agent.model=ensemble, or remove it.")
    return agent.model or "gp"


def _builtin(env: Tree) -> Any:
    """Return the name of the built-in function that an `env` mapping tunes, or None."""
    objective = env.get("objective")
    name = objective.get("builtin") if isinstance(objective, dict) else objective
    return lower(name) if builtin_space(name) else None


def _space(env: SearchEnv) -> dict[str, Parameter]:
    objective, space = env.objective, env.space
    if name := objective.builtin:
        own = {key: Parameter.model_validate(keys) for key, keys in builtin_space(name).items()}
        space = {key: space[key] for key in own} if space.keys() == own.keys() else space or own
        if len(space) != len(own) and name != "styblinski_tang":
            problem = f"{name} takes {len(own)} parameters, not {len(space)}."
            raise ConfigError("env.space", f"{problem} With null, it has its own.")
        for key, parameter in space.items():
            if not all(isinstance(choice, int | float) for choice in parameter.choices or ()):
                raise ConfigError(f"env.space.{key}", f"{name} takes numbers only.")
            if parameter.when:
                raise ConfigError(f"env.space.{key}.when", f"{name} needs all its parameters. Remove it.")
    if not space:
        raise ConfigError("env.space", "is missing. Add a parameter, as in `space: {x: {low: 0, high: 1}}`.")
    in_order_of_dependence(space)
    for key in space:
        if objective.command and not any(f"{{{key}}}" in word for word in objective.command):
            problem = f'never passes the parameter {key} on. Write "{{{key}}}" where its value belongs.'
            raise ConfigError("env.objective.command", problem)
    _check_optional_words(objective.command or [], space)
    if objective.config is not None and "seed" in space:
        raise ConfigError("env.space.seed", "the best seed is only luck. Use env.objective.seeds to average.")
    return space


def _check_optional_words(words: list[str], space: dict[str, Parameter]) -> None:
    """Refuse a word of a command that could not be left out cleanly when its parameter does not exist."""
    for before, word in zip(["", *words], words, strict=False):
        named = [name for name in space if f"{{{name}}}" in word]
        for name in (name for name in named if space[name].when):
            is_mixed = any(space[other].when != space[name].when for other in named)
            may_be_a_value = before.startswith("-") and "=" not in before and not word.startswith("-")
            if is_mixed or (may_be_a_value and word != f"{{{name}}}"):
                problem = (
                    f"{name} exists only in some trials, and {shown(word)} cannot be left out in the others."
                )
                remedy = f'Give it an argument of its own, such as "--{name}={{{name}}}".'
                raise ConfigError("env.objective.command", f"{problem} {remedy}")


def search_of(config: Sections) -> SearchEnv:
    """Return the `env` section of a run that is known to be a search."""
    assert isinstance(config.env, SearchEnv)
    return config.env
