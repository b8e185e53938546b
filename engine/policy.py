"""Acting with a stored policy, and scoring it."""

from collections.abc import Generator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..agents.actor import Actor
from ..core.config.yaml_text import dump
from ..core.errors import InputError
from ..core.protocols import Envs
from ..core.seeds import Purpose
from ..core.spaces.batches import split_batch
from ..core.types import Weights
from .control import ControlKind
from .evaluation.episodes import Evaluation, Evaluator
from .evaluation.step_table import write_steps
from .factory.agents import acts_with_torch
from .factory.threads import limit_threads
from .kind import kind_of
from .storage.outputs import check_output
from .storage.policy_file import StoredPolicy, check_episodes

if TYPE_CHECKING:
    from .estimation.estimate import Estimate

_ROWS_AT_ONCE = 256
"""How much of a batch the network takes in one pass, which bounds the memory for pictures."""


class Policy:
    """A trained network, which takes observations as the environment gives them, after its wrappers."""

    def __init__(self, stored: StoredPolicy) -> None:
        self.config, self.step, self.path = stored.spec.config, stored.step, stored.path
        self.spec = stored.spec
        if not isinstance(kind := kind_of(stored.spec), ControlKind):
            raise InputError(
                f"{self.path} is of {self.config.env.id}, and this needs a policy with discrete actions."
            )
        self._kind, self._interface = kind, stored.spec.interface
        self._network = kind.factory().q_function(stored.step)
        self._network.load_weights(stored.weights)
        self._actor: Actor | None = None
        self._actions: np.ndarray | None = None

    def reset(self) -> None:
        """Forget the history and the memory. Call it at each episode's start."""
        self._actor = None

    def q_values(self, observation: Any) -> np.ndarray:
        """Return one value for each action or option, legal or not, or for a batch [batch, actions].

        Only `act` adds to the history and memory. Each observation of a batch follows those that it has seen.
        """
        if (batch := split_batch(observation, self._interface.encoder)) is None:
            return self._actor_after(observation).q_values()[0]
        values = np.empty((len(batch), self._interface.spaces.actions), np.float32)
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values[rows] = self._actor_after(*batch[rows]).q_values()
        return values

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Return the best legal action, for the environment's `step`. The mask may be the observation's."""
        interface, actor = self._interface, self._actor_after(observation)
        mask = self._kind.mask_of(observation) if mask is None else mask
        if mask is not None:
            mask = interface.legal(mask)[None]
            if not mask.any():
                each = " for each choice" if interface.spaces.choices else ""
                raise ValueError(f"the mask must have {mask.size} entries, at least one true{each}.")
        self._actor, self._actions = actor, actor.act(mask)
        return interface.action(self._actions[0].tolist())

    def weights(self) -> Weights:
        return self._network.weights()

    def evaluate(self, episodes: int = 100, seed: int = 0) -> Evaluation:
        """Play episodes that differ, whatever `seed` is, from those that chose the best policy."""
        return self._evaluate(episodes, seed, keeps_steps=False)

    def estimate(self) -> "Estimate":
        """Estimate the discounted return without playing, from the recorded episodes that were held out."""
        with self._one_thread():
            return self._kind.estimate(self._values)

    def trace(
        self, path: str | Path, episodes: int = 100, seed: int = 0, *, force: bool = False
    ) -> Evaluation:
        """Evaluate, and write a CSV file with each step's observation, Q values, action and reward."""
        check_output(Path(path), "--trace", (".csv",), force)
        evaluation = self._evaluate(episodes, seed, keeps_steps=True)
        self._write_steps(Path(path), evaluation)
        return evaluation

    def _write_steps(self, path: Path, evaluation: Evaluation) -> None:
        write_steps(path, evaluation.steps, self._interface)

    def _evaluate(self, episodes: int, seed: int, keeps_steps: bool) -> Evaluation:
        check_episodes(episodes)
        with self._environments(episodes) as envs:
            kind, run = self._kind.evaluated, self.path.parent.parent
            evaluator = kind.evaluator(run, envs, episodes, int(seed), Purpose.TEST)
            evaluator.keeps_steps = keeps_steps
            return evaluator(self._values)

    def play(self, envs: Envs, episodes: int, seed: int, purpose: Purpose = Purpose.TEST) -> Evaluation:
        """Play episodes in environments that the caller has made."""
        with self._one_thread():
            return Evaluator(envs, self.config, episodes, int(seed), purpose, self._interface)(self._values)

    def watch(self, episodes: int = 5, seed: int = 0) -> Evaluation:
        """Play the first episodes of `evaluate` one after another, and show them."""
        check_episodes(episodes)
        kind = self._kind.checked_for_evaluation()
        with closing(kind.shown_envs(self.path.parent.parent)) as envs, self._one_thread():
            return self._evaluator(envs, episodes, seed)(self._values)

    def describe(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        """Return what an evaluation found, as further JSON keys and as lines for people."""
        lines = [evaluation.describe(), *self._kind.describe(evaluation.summary)]
        data: dict[str, Any] = {}
        if self.config.buffer.dataset and self.config.buffer.held_out:
            try:
                data["estimate"] = asdict(estimate := self.estimate())
                lines += ["From the held-out episodes of buffer.dataset alone:", *estimate.describe()]
            except InputError as error:  # The episodes that were played stand without the data set.
                lines.append(f"There is no estimate from recorded episodes. {error}")
        if not (layer := self.config.eval.env):
            return data, lines
        return data | {"eval_env": layer}, [f"With eval.env: {dump(layer, inline=True).strip()}", *lines]

    def record(self, path: str | Path, seed: int = 0, *, force: bool = False) -> Evaluation:
        """Film the first episode of `evaluate`, into an .mp4, .webm or .gif file."""
        from .storage.video import video_writer

        with video_writer(Path(path), force) as write, self._environments(1, rendered=True) as envs:

            def film() -> None:
                write(*envs.render(0))

            evaluation = self._evaluator(envs, 1, seed)(self._values, film)
            film()
        return evaluation

    def _evaluator(self, envs: Envs, episodes: int, seed: int) -> Evaluator:
        kind = self._kind.evaluated
        return Evaluator(envs, kind.config, episodes, int(seed), Purpose.TEST, kind.spec.interface)

    @contextmanager
    def _environments(self, episodes: int, rendered: bool = False) -> Generator[Envs]:
        kind = self._kind.checked_for_evaluation()
        envs = kind.make_envs(
            self.path.parent.parent, kind.evaluation_copies(episodes), training=False, rendered=rendered
        )
        with closing(envs), self._one_thread():
            yield envs

    def _one_thread(self) -> AbstractContextManager[None]:
        return limit_threads(1, with_torch=acts_with_torch(self.config, self._interface.spaces))

    def _values(self, stacks: np.ndarray, **recurrent: np.ndarray) -> np.ndarray:
        return self._network.q_values(stacks, **recurrent)

    def _actor_after(self, *observations: Any) -> Actor:
        """Return a new actor, with one environment for each observation that could come next."""
        encoded = np.stack([self._interface.encoder.encode(each) for each in observations])
        if not np.isfinite(encoded).all():  # The best of several NaNs would pass for the first action.
            raise ValueError("the observation is non-finite (NaN, infinity, or beyond float32).")
        actor = Actor(self._interface.spaces, len(encoded), self._values, self.config.dqn.memory_size)
        if self._actor is None or self._actions is None:
            for env, observation in enumerate(encoded):
                actor.start_episode(env, observation)
        else:
            actor.load_state(self._actor.state())
            actor.observe(encoded, self._actions.repeat(len(encoded), 0))
        return actor
