"""The `env` section of a table of past decisions."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from ...core.config.agent import DqnSection
from ...core.config.buffer import PrioritizedBuffer, RolloutBuffer
from ...core.config.env import EnvSection, Sections
from ...core.config.fields import Mark, Tree
from ...core.errors import ConfigError


def _title(value: Any) -> Any:
    """Read a column's title as text, though YAML takes one such as 2024 for a number."""
    return str(value) if type(value) is int else value


def _titles(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


Column = Annotated[str, Field(min_length=1), BeforeValidator(_title)]
Columns = Annotated[list[Column], Field(max_length=1000), BeforeValidator(_titles)]


class LogsEnv(EnvSection):
    kind: Literal["logs"] = "logs"
    """A [table of past decisions](logs.md), with no simulator."""
    path: Annotated[str, Mark.INCIDENTAL, Mark.PATH, Mark.CHANGEABLE]
    """The table, as CSV or `.parquet`."""
    observation: Annotated[Columns, Mark.SETTING, Mark.INPUTS]
    """The columns that were known when each decision was made."""
    action: Annotated[Column, Mark.SCORING, Mark.INPUTS]
    """The column of the decisions, as numbers or words."""
    reward: Annotated[Column, Mark.SCORING, Mark.INPUTS]
    """The column of what each decision earned."""
    episode: Annotated[Column | None, Mark.SCORING, Mark.INPUTS] = None
    """The column that says which rows belong together. Without it, each row is a whole episode."""
    time: Annotated[Column | None, Mark.SCORING, Mark.INPUTS] = None
    """The column of numbers or dates that orders an episode's rows. Without it, the file's order holds."""
    terminal: Annotated[Column | None, Mark.SCORING, Mark.INPUTS] = None
    """The column that is true where an episode came to its end. Without it, each last row is a cut."""
    propensity: Annotated[Column | None, Mark.SETTING, Mark.INPUTS] = None
    """The column of the probability with which each logged action was taken."""
    categories: Annotated[Columns, Mark.SETTING, Mark.INPUTS] = Field(default_factory=list)
    """The columns to read as categories, exactly as they are spelled, even where they look like numbers."""
    checksum: Annotated[Annotated[str, BeforeValidator(_title)] | None, Mark.TASK, Mark.INPUTS] = None
    """The checksum of the file, which a run fills in. A table that has another one is refused."""

    count: ClassVar[int] = 1
    history: ClassVar[int] = 1

    KIND: ClassVar[str] = "rlrun.envs.logs.kind:Logs"
    IS_OFFLINE: ClassVar[bool] = True
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {
        "observation": {"type": "string"},
        "categories": {"type": ["string", "null"]},
    }
    DEFAULTS: ClassVar[Tree] = {
        "buffer": {"n_step": 1},  # A longer return would sum the rewards of the logs' actions.
        "agent": {
            "head": {"loss": "squared"},
            "normalize_observations": True,
            "normalize_rewards": True,
            "lr": {"start": 3e-3, "end": 1e-5},
            "target": {"tau": 0.1},
        },
        "train": {"offline": True, "steps": 2_000, "log_every": 100, "checkpoint_every": 1_000},
        "eval": {"every": 500},
    }

    @property
    def id(self) -> str:
        return Path(self.path).name

    def roles(self) -> list[tuple[str, str]]:
        """Return each column that the section names, after the dotted key that names it."""
        keys = ("action", "reward", "episode", "time", "terminal", "propensity")
        named = [("observation", title) for title in self.observation]
        named += [(key, title) for key, title in self.model_dump(include=set(keys)).items() if title]
        return [(f"env.{key}", title) for key, title in named]

    def check(self, config: Sections) -> None:
        self._check_columns()
        agent, buffer = config.agent, config.buffer
        assert isinstance(agent, DqnSection)
        counts_episodes = isinstance(buffer, PrioritizedBuffer) and buffer.beta_unit == "episodes"
        refused = {
            "train.offline": (not config.train.offline, "logs have no simulator to play in. Use true."),
            "buffer.kind": (isinstance(buffer, RolloutBuffer), "rollouts need a simulator. Use uniform."),
            "buffer.beta_unit": (counts_episodes, "no episodes are played on logs. Use updates."),
            "buffer.held_out": (buffer.held_out is not None, "a table's split is fixed. Remove it."),
            "agent.init_from": (
                agent.init_from,
                "those weights may have learned from the episodes that this run holds out. Remove it.",
            ),
            "eval.epsilon": (config.eval.epsilon, "the estimate is of the greedy policy. Use 0."),
            "eval.env": (config.eval.env, "a run on logs holds out episodes of its own table. Remove it."),
            "eval.metric": (config.eval.metric != "return", "on logs, only the return is estimated."),
        }
        for key, (is_refused, problem) in refused.items():
            if is_refused:
                raise ConfigError(key, problem)

    def _check_columns(self) -> None:
        if not self.observation:
            raise ConfigError("env.observation", "must name at least one column.")
        for key in ("time", "terminal") if self.episode is None else ():
            if self.model_dump()[key]:
                problem = "needs env.episode, without which each row is a whole episode. Remove it"
                raise ConfigError(f"env.{key}", f"{problem}, or name the column that tells episodes apart.")
        seen: dict[str, str] = {}
        for key, title in self.roles():
            # A decision may know its time and its episode, but not its own outcome.
            if title in seen and (seen[title], key) not in _MAY_SHARE:
                raise ConfigError(key, f"the column {title} is already in {seen[title]}. Name it once.")
            seen[title] = key
        for title in self.categories:
            if title not in (*self.observation, self.action):
                raise ConfigError("env.categories", f"{title} is neither in env.observation nor env.action.")


_MAY_SHARE = {("env.observation", "env.time"), ("env.observation", "env.episode")}
