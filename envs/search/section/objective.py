"""The `env.objective` of a search, and the trials that it knows in advance."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ....core.config.fields import AnyCase, Count, Mark, Positive, SharedAs, Tree, is_user_code, shown
from .space import SparseSection, builtin_space


def _word(value: Any) -> Any:
    """Read one word of a command. YAML takes an unquoted {name} for a mapping, so that is turned back."""
    if isinstance(value, dict) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"
    if isinstance(value, str) and "\0" in value:
        raise ValueError("must not hold a NUL character.")
    return value


def _function(reference: str) -> str:
    if not is_user_code(reference) or reference.endswith((".py", ".py:")):
        raise ValueError(f"must name a function in a file, as objective.py:score, not {shown(reference)}.")
    return reference


class ObjectiveSection(SparseSection):
    python: Annotated[Annotated[str, AfterValidator(_function)] | None, Mark.SCORING, Mark.CODE] = None
    """A function to tune, as `file.py:name`. It takes a dict of parameters, and returns or yields scores."""
    command: Annotated[
        Annotated[list[Annotated[str, BeforeValidator(_word)]], Field(min_length=1)] | None,
        Mark.SCORING,
        Mark.VERBATIM,
    ] = None
    """A program to tune, with arguments in which `{name}` is a parameter. It prints its score last."""
    builtin: Annotated[
        Annotated[Literal["branin", "hartmann4", "hartmann6", "styblinski_tang"], AnyCase] | None,
        Mark.SCORING,
    ] = None
    """A test function to tune: `branin`, `hartmann4`, `hartmann6` or `styblinski_tang`."""
    config: Annotated[dict[str, Any] | None, Mark.SCORING, Mark.CONFIG] = None
    """A config to tune: a preset, a file or a mapping. The parameters are its dotted keys."""
    timeout: Annotated[Positive | None, Mark.SCORING, Mark.CHANGEABLE] = None
    """The seconds after which a trial is ended, and fails."""
    score: Annotated[Annotated[str, Field(min_length=1)] | None, Mark.SCORING] = None
    """The word after which a `command` prints its score, such as `loss`. `null` takes its last number."""
    folder: Annotated[str | None, Mark.SCORING, Mark.CHANGEABLE, SharedAs(".")] = None
    """The working directory of a `command`. The default is that of the config file that names it."""
    seeds: Annotated[Count, Field(le=1000), Mark.SCORING] = 1
    """For a `config`: each trial trains this many seeds, and its score is their mean return."""

    SOURCES: ClassVar[tuple[str, ...]] = ("python", "command", "builtin", "config")
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {
        "": {"type": "string"},
        "command": {"type": "array"},
        "config": {"type": "string"},
    }

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """Inherit nothing from an objective of another source, such as a `command` under a `python`."""
        named = layer.keys() & cls.SOURCES
        return {} if named and not named & base.keys() else base

    @property
    def source(self) -> str:
        return next(name for name in self.SOURCES if getattr(self, name) is not None)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, str) and builtin_space(value):
            return {"builtin": value}
        if not isinstance(value, dict | cls):
            raise ValueError(
                f"must be like {{python: file.py:name}} or {{command: [...]}}, not {shown(value)}."
            )
        return value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(getattr(self, name) is not None for name in self.SOURCES) != 1:
            raise ValueError(f"give exactly one of {', '.join(self.SOURCES)}.")
        if self.command is None and (self.score or self.folder):
            raise ValueError("score and folder apply to a command only.")
        if self.config is None and self.seeds > 1:
            raise ValueError("seeds applies to a config only.")
        return self


class BurnIn(SparseSection):
    params: Annotated[dict[str, Any] | None, Mark.SETTING] = None
    """One trial's parameters, by name."""
    score: Annotated[Any, Mark.SETTING] = None
    """The score of the trial in `params`."""
    file: Annotated[str | None, Mark.SETTING] = None
    """A CSV file of trials, or the folder of an earlier search. Give this or `params`."""
    column: Annotated[str | None, Mark.SETTING] = None
    """The file's column of scores, if that is called neither `score` nor `value`."""

    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"": {"type": "string"}}

    @model_validator(mode="after")
    def _trial_or_file(self) -> Self:
        is_trial, is_file = self.params is not None, self.file is not None
        if is_trial == is_file or (self.column if is_trial else self.score) is not None:
            raise ValueError("give params and a score, or else a file and perhaps its column of scores.")
        return self


def burn_in_entries(value: Any) -> list[Any]:
    """Return `env.burn_in` as a list. One entry may stand for the list, and a path for `{file: path}`."""
    entries = value if isinstance(value, list) else [] if value is None else [value]
    return [{"file": entry} if isinstance(entry, str) else entry for entry in entries]
