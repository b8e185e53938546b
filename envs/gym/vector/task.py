"""Calls a `VectorEnv`, and checks its results against the conventions of its way of resetting."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from ....core.errors import RunError
from ....core.spaces.observations import MASK_KEY
from ..layers import layers_of
from ..masks import PLURAL_KEY
from ..results import finite_reward, fits_float32, reset_result, result_parts

DECLARE_MODE = (
    'Set metadata["autoreset_mode"] to the gymnasium.vector.AutoresetMode by which the task resets: '
    "NEXT_STEP, SAME_STEP or DISABLED."
)


class VectorStep(NamedTuple):
    """What a vector environment's `step` returned. The task may overwrite any of it in its next call."""

    observations: Any
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Mapping[str, Any]


class VectorTask:
    """A vector environment whose results are checked, and whose `action_masks()` are put into its `info`."""

    def __init__(self, env: VectorEnv) -> None:
        self.env, self.count, self.mode = env, int(env.num_envs), _mode_of(env)
        self.mask_method = _mask_method(env)

    def reset(self, seed: int | None) -> tuple[Any, Mapping[str, Any]]:
        observations, info = reset_result(self.env.reset(seed=seed))
        return observations, self._with_masks(info)

    def reset_some(self, flags: np.ndarray) -> tuple[Any, Mapping[str, Any]]:
        """Reset the copies whose flag is true, in a task that does not reset by itself."""
        observations, info = reset_result(self.env.reset(options={"reset_mask": flags.copy()}))
        return observations, self._with_masks(info)

    def step(self, actions: Any) -> VectorStep:
        names = ("observations", "rewards", "terminated", "truncated", "info")
        observations, rewards, terminated, truncated, info = result_parts(
            "step", self.env.step(actions), *names
        )
        rewards = self._for_each_copy("rewards", rewards)
        if not fits_float32(rewards):
            for reward in rewards.tolist():
                finite_reward(reward)
        if self.mode is not AutoresetMode.SAME_STEP and "final_obs" in info:
            raise RunError(f'the task gave info["final_obs"], so it resets within the step. {DECLARE_MODE}')
        flags = self._flags("terminated", terminated), self._flags("truncated", truncated)
        return VectorStep(observations, rewards, *flags, self._with_masks(info))

    def row(self, batch: Any, env: int) -> Any:
        """Return one copy's part of the observations or of an `info`, uncopied.

        In an `info`, the flags under `_key` say which copies have a value under `key`.
        """
        if isinstance(batch, Mapping):
            return {
                key: self.row(value, env)
                for key, value in batch.items()
                if ((flags := batch.get(f"_{key}")) is None or flags[env]) and not _is_flags(key, batch)
            }
        if isinstance(batch, tuple) and not all(isinstance(part, str) for part in batch):
            return tuple(self.row(part, env) for part in batch)
        is_listed = isinstance(batch, list | tuple) or np.ndim(batch)
        return batch[env] if is_listed and len(batch) == self.count else batch

    def final_observation(self, info: Mapping[str, Any], env: int) -> Any:
        """Return the last observation of a copy that ended, and that the same step has reset."""
        flags = info.get("_final_obs")
        final = self.row(info.get("final_obs"), env) if flags is None or flags[env] else None
        if final is None:
            raise RunError(
                'the task resets within the step, and an episode ended without info["final_obs"]. A time '
                "limit is valued by the episode's last observation, so give each ended copy's there."
            )
        return final

    def final_info(self, info: Mapping[str, Any], env: int) -> Mapping[str, Any]:
        """Return the `info` of a copy's last step, given that of the step in which it ended."""
        if self.mode is not AutoresetMode.SAME_STEP:
            return self.row(info, env)
        if "final_info" in info:
            return self.row(info["final_info"], env) or {}
        # The masks are already those of the next episode.
        return {key: value for key, value in self.row(info, env).items() if key not in (MASK_KEY, PLURAL_KEY)}

    def _with_masks(self, info: Mapping[str, Any]) -> Mapping[str, Any]:
        if self.mask_method is None:
            return info
        return {**info, MASK_KEY: self.mask_method(), f"_{MASK_KEY}": None}

    def _for_each_copy(self, name: str, values: Any) -> np.ndarray:
        array = np.asarray(values)
        if array.shape == (self.count, 1):
            array = array[:, 0]
        if array.shape != (self.count,) or array.dtype.kind not in "biuf":
            raise RunError(
                f"the environment gave {array.dtype}{list(array.shape)} as {name}. Give one value for each "
                f"of its {self.count} copies."
            )
        return array

    def _flags(self, name: str, values: Any) -> np.ndarray:
        array = self._for_each_copy(name, values)
        if array.dtype.kind != "b" and np.count_nonzero(wrong := (array != 0) & (array != 1)):
            raise RunError(
                f"the environment gave {array[wrong][0]} as {name}. Return True or False there, in the order "
                "(observations, rewards, terminated, truncated, info)."
            )
        return array.astype(bool, copy=False)


def _mode_of(env: VectorEnv) -> AutoresetMode:
    # Gymnasium's own write their mode into the metadata of the task's class, where another may replace it.
    if isinstance(base := env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
        return base.autoreset_mode
    try:
        return AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    except ValueError as error:
        raise RunError(f"{error}. {DECLARE_MODE}") from None


def _mask_method(env: VectorEnv) -> Callable[[], Any] | None:
    """Return the function that gives all masks, if the task or each of its copies has `action_masks()`."""
    for layer in reversed(layers_of(env)):
        if isinstance(layer, VectorEnv) and callable(method := getattr(layer, PLURAL_KEY, None)):
            return method
        if isinstance(layer, SyncVectorEnv | AsyncVectorEnv) and all(
            layer.call("has_wrapper_attr", PLURAL_KEY)
        ):
            call = partial(layer.call, PLURAL_KEY)
            return lambda call=call: list(call())
    return None


def _is_flags(key: Any, batch: Mapping[Any, Any]) -> bool:
    return isinstance(key, str) and key.startswith("_") and key[1:] in batch
