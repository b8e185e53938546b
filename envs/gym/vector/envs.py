"""A vector environment as `Envs`, in each of Gymnasium's three ways of resetting."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ....agents.exploration.base import first_legal
from ....core.errors import RunError
from ....core.protocols import Envs
from ....core.spaces.actions import as_flags
from ....core.spaces.interface import Interface
from ....core.spaces.observations import MASK_KEY
from ....core.types import Episode, EpisodeStart, Metrics, Step
from ....core.usercode.global_random import OwnStreams
from ..layers import wrappers_of
from ..masks import LATE_MASK, NO_LEGAL_ACTION, PLURAL_KEY, legal_actions, mask_in_info
from ..results import NON_FINITE_OBSERVATION, InfoReader, encoded, fits_float32
from ..section import GymEnv
from ..task_state import fingerprints
from .one_copy import OneCopy
from .task import DECLARE_MODE, VectorStep

_SUSPECT_ENDS = 30
"""After this many final observations that all equal the next first one, chance is ruled out."""


class VectorEnvs(Envs):
    """The copies of one vector environment. Each steps at every call, and only all together take a seed.

    Whatever the task's mode, a step shows the final observation of an episode that ends in it. The next
    episode's first is shown by `reset_together`, once `ready` names the copy. Under `NEXT_STEP` that is a
    step later, and the copy is `idle` meanwhile.
    """

    def __init__(self, made: OneCopy, config: GymEnv, interface: Interface) -> None:
        count = made.task.count
        super().__init__(interface.spaces, count)
        self._made, self._task, self._interface = made, made.task, interface
        self._skipped = np.zeros(count, bool)
        self._lengths, self._returns = np.zeros(count, int), np.zeros(count)
        self.scores: Any = self._returns.data
        outcomes = np.zeros(count), np.ones(count), np.zeros(count, bool)
        self.latest_step = Step(self.observations, self.masks, *outcomes, self._skipped)
        self._ready: list[int] = []
        self._info: Mapping[str, Any] = {}
        self._firsts: tuple[np.ndarray, np.ndarray | None] = np.zeros(0), None
        """Under `SAME_STEP`: the first observations and masks of the `_ready` copies' next episodes."""
        self._repeated_finals: list[bytes] | None = []
        """The final observations so far, or None once one has differed from the next episode's first."""
        self._read_info, self._heeds_masks = InfoReader(config.info), config.masks is not False
        self._is_wrapped = any(wrappers_of(made.task.env))
        self._streams = OwnStreams(interface.global_generators)
        self._drawing = self._streams if interface.global_generators else nullcontext()

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.reset_together([EpisodeStart(env, seed, number)])

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        if len(starts) == len(self._ready):
            self.go_on()
        else:
            assert len(starts) == self._task.count, "only the ready copies, or all, can start an episode"
            self.start_all(starts[0].seed)

    def ready(self, ended: Sequence[Episode]) -> Sequence[int]:
        return self._ready

    def reused_step(self) -> Step:
        return self.latest_step

    def start_all(self, seed: int) -> None:
        """Begin a new episode in every copy."""
        self._streams.seed(seed)
        with self._drawing:
            observations, info = self._task.reset(seed)
        self.idle, self._ready, self._info = [], [], {}
        self._returns[:], self._lengths[:], self.latest_step.ends[:] = 0, 0, False
        self._show(slice(None), *self._read(observations, info))
        self._require_legal_actions()

    def go_on(self) -> None:
        """Begin the next episode of each ready copy."""
        if not self._ready:
            return
        ready, self._ready = np.array(self._ready), []
        self._returns[ready], self._lengths[ready] = 0, 0
        if self._task.mode is AutoresetMode.NEXT_STEP:  # The latest step has shown their observations.
            return
        if self._task.mode is AutoresetMode.DISABLED:
            with self._drawing:
                results = self._task.reset_some(self.latest_step.ends)
            self._firsts = _rows(ready, *self._read(*results))
        self._show(ready, *self._firsts)
        self._require_legal_actions()

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        step, task = self.latest_step, self._task
        with self._drawing:
            result = task.step(self._interface.action(actions))
        if task.mode is AutoresetMode.NEXT_STEP:
            self._skipped[:] = step.ends
        step.rewards[:], step.discounts[:], self._info = result.rewards, ~result.terminated, result.info
        np.logical_or(result.terminated, result.truncated, out=step.ends)
        if self.idle:
            self._pass_over_idle()
        self._returns += step.rewards
        self._lengths += 1
        self._show(slice(None), *self._read(result.observations, result.info))
        ended = step.ends.nonzero()[0]
        if task.mode is AutoresetMode.SAME_STEP and len(ended):
            self._show_finals(ended, result)
        if self.masks is not None:
            # An idle copy is still asked for an action. A last state without one has no value.
            stuck = step.ends & ~self.masks.any(1)
            self.masks[stuck], step.discounts[stuck] = True, 0
            self._require_legal_actions()
        envs = ended.tolist()
        if task.mode is AutoresetMode.NEXT_STEP:
            self._ready, self.idle = list(self.idle), envs
        else:
            self._ready, self.idle = envs, []
        return step, list(map(Episode, envs, self._returns[ended].tolist(), self._lengths[ended].tolist()))

    def _pass_over_idle(self) -> None:
        step, skipped = self.latest_step, self._skipped
        # A wrapper that shifts rewards does so in these rows too.
        is_paid = not self._is_wrapped and np.count_nonzero(step.rewards[skipped])
        if is_paid or np.count_nonzero(step.ends[skipped]):
            raise RunError(
                "the step after an episode's end gave a reward or another end. Under NEXT_STEP, Gymnasium's "
                f"default, it only resets that copy. {DECLARE_MODE}"
            )
        step.rewards[skipped] = 0

    def _show_finals(self, ended: np.ndarray, result: VectorStep) -> None:
        """Set aside what the task shows of the ended copies' next episodes, and show their last states."""
        task, encode = self._task, self._interface.encoder.encode
        self._firsts = _rows(ended, self.observations, self.masks)
        for env in ended.tolist():
            final = task.final_observation(result.info, env)
            self.observations[env] = encoded(encode, final)
            if self.masks is not None:
                mask = self._mask_in(final, task.final_info(result.info, env))
                if mask is None and not result.terminated[env]:
                    raise RunError(
                        "the task resets within the step, and lost the action mask of a truncated episode's "
                        f'last state. Give it as info["final_info"]["{MASK_KEY}"].'
                    )
                self.masks[env] = True if mask is None else legal_actions(mask, self._interface)
        _require_finite(self.observations[ended])
        if self._repeated_finals is not None:
            self._suspect_finals(self.observations[ended], result)

    def _suspect_finals(self, finals: np.ndarray, result: VectorStep) -> None:
        """Refuse final observations that the reset has overwritten. A fixed start may be a true end too."""
        if self._repeated_finals is None or not np.array_equal(finals, self._firsts[0]):
            self._repeated_finals = None
            return
        self._repeated_finals += [final.tobytes() for final in finals]
        if len(self._repeated_finals) < _SUSPECT_ENDS:
            return
        given = result.info["final_obs"]
        is_shared = isinstance(given, np.ndarray) and np.may_share_memory(given, result.observations)
        if is_shared or len(set(self._repeated_finals)) > 1:
            raise RunError(
                'info["final_obs"] is always the first observation of the next episode, so the true last '
                "one is lost. Copy it before the reset overwrites it, or reset on the next step."
            )
        self._repeated_finals = None

    def _read(self, observations: Any, info: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the encoded observations and the masks of all copies, perhaps in the task's own arrays."""
        values = encoded(
            lambda batch: self._interface.encoder.encode_batch(batch, self._task.count), observations
        )
        _require_finite(values)
        batch = self._mask_in(observations, info) if self.masks is not None or self._heeds_masks else None
        if self.masks is None:
            if batch is not None:
                raise RunError(LATE_MASK)
            return values, None
        return values, self._legal(batch, info.get(f"_{MASK_KEY if MASK_KEY in info else PLURAL_KEY}"))

    def _mask_in(self, observation: Any, info: Mapping[str, Any]) -> Any:
        entry = self._interface.mask_key
        return observation.get(entry) if entry else mask_in_info(info)

    def _legal(self, batch: Any, has_one: np.ndarray | None) -> np.ndarray:
        """Return the flags [envs, actions] of the task's masks. A copy without one may take any action."""
        legal = np.ones((self._task.count, self.spaces.actions), bool)
        if batch is None:
            return legal
        given = np.ones(len(legal), bool) if has_one is None or self._interface.mask_key else has_one
        is_table = isinstance(batch, np.ndarray) and batch.shape == legal.shape and batch.dtype != object
        if is_table and not self._interface.action_codec:
            try:
                legal[given] = as_flags(batch[given])
                return legal
            except ValueError:  # The copies are read one by one below, which says what is wrong.
                pass
        for env in np.flatnonzero(given).tolist():
            if (mask := self._task.row(batch, env)) is not None:
                legal[env] = legal_actions(mask, self._interface)
        return legal

    def _show(self, envs: slice | np.ndarray, observations: np.ndarray, masks: np.ndarray | None) -> None:
        self.observations[envs] = observations
        if self.masks is not None:
            self.masks[envs] = masks

    def _require_legal_actions(self) -> None:
        if self.masks is not None and not self.masks.any(1).all():
            raise RunError(NO_LEGAL_ACTION)

    def first_legal_actions(self) -> np.ndarray:
        return first_legal(self.spaces, self.masks, self._task.count)

    def measures(self, env: int) -> Metrics:
        info, task = self._info, self._task
        if not self._read_info.has_keys and "is_success" not in info and "final_info" not in info:
            return {}
        return self._read_info(
            task.final_info(info, env) if self.latest_step.ends[env] else task.row(info, env)
        )

    def fingerprints(self, env: int) -> dict[str, int]:
        return fingerprints(self._made)

    def close(self) -> None:
        self._made.close()


def _require_finite(values: np.ndarray) -> None:
    if not fits_float32(values):
        raise RunError(NON_FINITE_OBSERVATION)


def _rows(envs: np.ndarray, observations: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, Any]:
    return observations[envs], None if masks is None else masks[envs]
