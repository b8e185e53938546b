"""An environment that a caller hands over in Python, as `train(config, env=…)`. No run stores it."""

import inspect
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from ..errors import InputError


def is_given_id(env_id: str) -> bool:
    """Whether an `env.id` stands for a given environment. Such an id is a name in angle brackets."""
    return env_id.startswith("<") and env_id.endswith(">")


@dataclass
class GivenEnv:
    source: Any
    """The environment itself, or a class or function that makes one."""
    checksums: dict[str, str] = field(default_factory=dict)
    """What tells it from another environment, by name, once that has been measured for a run."""
    made: WeakValueDictionary[int, Any] = field(default_factory=WeakValueDictionary)
    """The environments that the class or function has given, by their identity."""
    state: dict[str, str] = field(default_factory=dict)
    """The state in which an object was handed over, by layer. It is empty if no layer can save one."""
    borrowers: WeakSet[Any] = field(default_factory=WeakSet)
    """The copies that an object stands in for at present."""

    def __post_init__(self) -> None:
        if not (self.is_object or callable(self.source)):
            raise InputError(
                "env= takes a gymnasium.Env, its class, or a function that returns one, and not a "
                f"{type(self.source).__name__}. An id goes into the config, as env.id. For a PettingZoo "
                "ParallelEnv, set env.kind: team, and give its class or a function."
            )

    @property
    def is_object(self) -> bool:
        """Whether it is an environment. Asking Gymnasium would make every command import that."""
        return not isinstance(self.source, type) and hasattr(type(self.source), "np_random")

    @property
    def takes_keywords(self) -> bool:
        """Whether `env.kwargs` can reach it. A compiled function has no signature, and is taken to."""
        try:
            return not self.is_object and bool(inspect.signature(self.source).parameters)
        except ValueError:
            return True

    @property
    def bound_keywords(self) -> dict[str, Any]:
        """The keywords of a `functools.partial`, which those of `env.kwargs` would replace."""
        return self.source.keywords if isinstance(self.source, partial) else {}

    @property
    def id(self) -> str:
        """The `env.id` that stands for it in a config."""
        if self.is_object:
            task = self.source.unwrapped
            return f"<{task.spec.id if task.spec else type(task).__name__}>"
        source = self.source.func if isinstance(self.source, partial) else self.source
        return f"<{getattr(source, '__name__', type(source).__name__).strip('<>')}>"
