"""The sections of the built-in callbacks, each of which copies a run's log to an experiment tracker."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from .fields import AnyCase, Mark, NullIsNoKeys, Section


def _wandb_project(name: str) -> str:
    if found := re.search(r"[/\\#?%:]", name):
        raise ValueError(f"W&B takes no {found[0]} in the name of a project. A team goes under `entity`.")
    return name


def _without_password(uri: str) -> str:
    if re.search(r"://[^/]*:[^/]*@|[?&;](password|pwd|token)=", uri, re.IGNORECASE):
        raise ValueError(
            "holds a password, which every stored config would repeat. Set MLFLOW_TRACKING_URI instead."
        )
    return uri


def _name(most: int) -> Any:
    """Return the rules of a name of at most so many characters. YAML reads one such as 2025 as a number."""
    return Field(min_length=1, max_length=most, coerce_numbers_to_str=True)


class WandbOptions(Section):
    project: Annotated[Annotated[str, _name(128), AfterValidator(_wandb_project)] | None, Mark.INCIDENTAL] = (
        None
    )
    """`null` takes the project of W&B's own settings, or else `rlrun`."""
    entity: Annotated[Annotated[str, _name(128)] | None, Mark.INCIDENTAL] = None
    """The team or user that owns the project. `null` takes that of W&B's own settings."""
    name: Annotated[Annotated[str, _name(128)] | None, Mark.INCIDENTAL] = None
    """The run's name. `null` takes that of its folder."""
    group: Annotated[Annotated[str, _name(128)] | None, Mark.INCIDENTAL] = None
    """The run's group. `null` takes the name of its sweep, if it has one."""
    tags: Annotated[list[Annotated[str, _name(64)]], Mark.INCIDENTAL] = Field(default_factory=list)
    """Labels to filter runs by."""
    mode: Annotated[Literal["online", "offline", "disabled"], AnyCase, Mark.INCIDENTAL] = "online"
    """`online` gives way to W&B's own settings, such as `WANDB_MODE`."""


class MlflowOptions(Section):
    experiment: Annotated[Annotated[str, _name(500)] | None, Mark.INCIDENTAL] = None
    """`null` takes `MLFLOW_EXPERIMENT_NAME` or `MLFLOW_EXPERIMENT_ID`, or else `rlrun`."""
    tracking_uri: Annotated[
        Annotated[str, _name(4096), AfterValidator(_without_password)] | None, Mark.INCIDENTAL
    ] = None
    """The server or database. `null` takes `MLFLOW_TRACKING_URI`, or else one in the working directory."""
    name: Annotated[Annotated[str, _name(250)] | None, Mark.INCIDENTAL] = None
    """The run's name. `null` takes that of its folder."""
    tags: Annotated[dict[Annotated[str, _name(250)], Annotated[str, _name(5000)]], Mark.INCIDENTAL] = Field(
        default_factory=dict
    )
    """Names and values to filter runs by."""


class WandbCallback(Section):
    kind: Literal["wandb"] = "wandb"
    """Sends the config and the log to [Weights & Biases](runs.md#wb-and-mlflow)."""
    kwargs: Annotated[WandbOptions, NullIsNoKeys] = Field(default_factory=WandbOptions)


class MlflowCallback(Section):
    kind: Literal["mlflow"] = "mlflow"
    """Sends the config and the log to [MLflow](runs.md#wb-and-mlflow)."""
    kwargs: Annotated[MlflowOptions, NullIsNoKeys] = Field(default_factory=MlflowOptions)


TrackerConfig = WandbCallback | MlflowCallback
"""A tracker's `kind` is also the name of its library, of its extra and of its file in `engine/trackers/`."""


def each_tracker_once(callbacks: list[Any]) -> list[Any]:
    kinds = [each.kind for each in callbacks if isinstance(each, TrackerConfig)]
    if twice := [kind for kind in kinds if kinds.count(kind) > 1]:
        raise ValueError(f"lists {twice[0]} twice. Remove one.")
    return callbacks
