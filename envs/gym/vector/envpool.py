"""Seeding EnvPool (Weng et al. 2022), whose pools take a seed only when they are made."""

from typing import Any

from gymnasium.vector import VectorEnv

from ....core.errors import ConfigError
from ..layers import package_of, with_base


def with_seeded_pool(env: VectorEnv) -> VectorEnv:
    """Return a vector environment in which any pool of EnvPool follows the seed of `reset`.

    Otherwise all runs would have the same episodes, and evaluation would play those of training.
    """
    if all(package_of(cls.__module__) != "envpool" for cls in type(env.unwrapped).__mro__):
        return env
    pool: Any = env.unwrapped
    if pool.config["batch_size"] not in (0, pool.num_envs):
        raise ConfigError("env.id", "each step takes all copies of a pool. Leave out its batch_size.")
    return with_base(env, _SeededPool(pool))


class _SeededPool(VectorEnv):
    """Makes its pool again, with the same settings, for each seed."""

    def __init__(self, pool: Any) -> None:
        self._pool, self.num_envs = pool, pool.num_envs
        self.metadata, self.render_mode = pool.metadata, pool.render_mode
        self.single_observation_space, self.observation_space = (pool.single_observation_space,) * 2
        self.single_action_space, self.action_space = (pool.single_action_space,) * 2

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            old, spec = self._pool, type(self._pool.spec)
            settings = old.config | {"seed": seed % (2**31 - self.num_envs), "env_seed": []}
            self._pool = type(old)(spec(spec.gen_config(**settings)))
            vars(self._pool).update({key: value for key, value in vars(old).items() if "render" in key})
            old.close()
        return self._pool.reset(options=options)

    def step(self, actions: Any) -> Any:
        return self._pool.step(actions)

    def render(self) -> Any:
        return self._pool.render(env_ids=list(range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.close()
