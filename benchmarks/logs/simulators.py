"""Simulators that write tables of decisions, and that give any policy's true value.

The method was tuned on `shop`, `heating` and `coupons`, with seeds from 100. `machines` and `subscribers`
were kept out of the tuning.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

Columns = dict[str, np.ndarray]
Outcome = tuple[Columns, np.ndarray, Any]
"""The next state, the reward, and whether the episode has ended."""


class Task:
    """Many episodes side by side. A state is a dict of columns, and an action an index into `actions`."""

    actions: tuple
    episodes: int
    steps: int
    gamma = 0.9
    exploration = 0.5
    """The share of the logged actions that are drawn at random."""
    logs_propensities = True
    can_end = False

    def lengths(self, rng: Generator, count: int) -> np.ndarray:
        """Return the steps after which each episode's record is cut."""
        return np.full(count, self.steps)

    def play(self, policy: Callable[[Columns, Generator], Any], count: int, seed: int) -> Iterator[Columns]:
        """Yield each step's columns, for the episodes that are still going."""
        rng = np.random.default_rng(seed)
        state, lengths, going = self.first(rng, count), self.lengths(rng, count), np.ones(count, bool)
        for step in range(lengths.max()):
            action, propensity = policy(state, rng)
            following, reward, ended = self.step(state, action, rng)
            row = state | {"episode": np.arange(count), "step": np.full(count, step), "reward": reward}
            row |= {"action": np.array(self.actions)[action], "propensity": propensity, "ended": ended}
            yield {name: np.broadcast_to(column, count)[going] for name, column in row.items()}
            state, going = following, going & ~ended & (step + 1 < lengths)

    def behaviour(self, state: Columns, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        usual, choices = self.usual(state), len(self.actions)
        is_random = rng.random(len(usual)) < self.exploration
        action = np.where(is_random, rng.integers(choices, size=len(usual)), usual)
        return action, self.exploration / choices + (1 - self.exploration) * (action == usual)

    def table(self, seed: int) -> Columns:
        rows = list(self.play(self.behaviour, self.episodes, seed))
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    def value(
        self, choose: Callable[[Columns], np.ndarray], gamma: float | None = None, episodes: int = 20_000
    ) -> float:
        """Return the mean discounted return of `choose`, which maps a state to its actions."""
        episodes *= 10 if self.steps == 1 else 1
        rows = self.play(lambda state, rng: (choose(state), 1.0), episodes, seed=2**31)
        return (
            sum((gamma or self.gamma) ** step * row["reward"].sum() for step, row in enumerate(rows))
            / episodes
        )

    def config(self, path: Path) -> dict[str, Any]:
        env = {"kind": "logs", "path": str(path), "action": "action", "reward": "reward"}
        env |= {"observation": list(self.first(np.random.default_rng(0), 1))}
        env |= {"episode": "episode", "time": "step"} if self.steps > 1 else {}
        env |= {"propensity": "propensity"} if self.logs_propensities else {}
        env |= {"terminal": "ended"} if self.can_end else {}
        return {"env": env, "agent": {"gamma": self.gamma}}


class Shop(Task):
    """A month of daily orders. The keeper fills the shelf to 5, where 3 would earn more."""

    actions, episodes, steps = (0, 1, 2, 3, 4, 5), 300, 30

    def first(self, rng: Generator, count: int) -> Columns:
        return {"stock": np.zeros(count, int)}

    def usual(self, state: Columns) -> np.ndarray:
        return np.maximum(5 - state["stock"], 0)

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        shelf = np.minimum(state["stock"] + action, 10)
        sold = np.minimum(shelf, rng.poisson(2, len(shelf)))
        return {"stock": shelf - sold}, 2 * sold - action - 0.2 * (shelf - sold), np.False_


class Heating(Task):
    """A day of a room's heating. Comfort pays, power costs, and the humidity has no effect."""

    actions, episodes, steps = ("off", "low", "high"), 400, 24

    def first(self, rng: Generator, count: int) -> Columns:
        return {
            "inside": rng.normal(17, 2, count),
            "outside": rng.normal(8, 4, count),
            "humidity": rng.random(count),
        }

    def usual(self, state: Columns) -> np.ndarray:
        return np.where(state["inside"] < 22, 2, 0)

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        count = len(action)
        inside = state["inside"] + 0.1 * (state["outside"] - state["inside"]) + 1.2 * action
        inside += rng.normal(0, 0.4, count)
        outside = state["outside"] + 0.1 * (8 - state["outside"]) + rng.normal(0, 1, count)
        reward = 3 * np.exp(-np.square(inside - 20) / 8) - 0.3 * action**2
        return {"inside": inside, "outside": outside, "humidity": rng.random(count)}, reward, np.False_


class Coupons(Task):
    """Single decisions: which coupon a customer gets."""

    actions, episodes, steps = ("none", "shipping", "discount"), 9000, 1

    def first(self, rng: Generator, count: int) -> Columns:
        return {
            "basket": rng.lognormal(3.5, 0.5, count),
            "device": rng.choice(["phone", "laptop", "tablet"], count),
        }

    def usual(self, state: Columns) -> np.ndarray:
        return np.where(state["basket"] > 40, 2, 0)

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        basket, on_phone = state["basket"], state["device"] == "phone"
        chance = 0.4 + 0.35 * (action == 1) * (basket < 35) + 0.45 * (action == 2) * on_phone
        margin = 0.5 * basket - 2 * (action == 1) - 0.1 * basket * (action == 2)
        return state, (rng.random(len(action)) < chance) * margin, np.True_


class Machines(Task):
    """A machine wears, and is lost if it breaks. Its wear is a number, and the logs have no propensities."""

    actions, episodes, steps = ("run", "service", "overhaul"), 600, 40
    gamma, logs_propensities, can_end = 0.95, False, True

    def first(self, rng: Generator, count: int) -> Columns:
        return {"wear": rng.integers(4, size=count), "load": rng.choice(["light", "heavy"], count)}

    def usual(self, state: Columns) -> np.ndarray:
        return np.where(state["wear"] >= 7, 2, 0)

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        count, is_heavy = len(action), state["load"] == "heavy"
        wear = np.choose(action, [state["wear"], np.maximum(state["wear"] - 2, 0), 0])
        reward = (4 + 2 * is_heavy) * (1 - 0.07 * wear) - np.choose(action, [0, 1.5, 5])
        breaks = rng.random(count) < 0.004 * wear**2
        wear = np.minimum(wear + rng.binomial(2, 0.3 + 0.4 * is_heavy), 9)
        load = np.where((rng.random(count) < 0.2) != is_heavy, "heavy", "light")
        return {"wear": wear, "load": load}, reward, breaks


class Subscribers(Task):
    """Monthly contact with subscribers, who may leave. They joined at different times, so cuts vary."""

    actions, episodes, steps = ("nothing", "email", "call", "free month"), 1500, 24
    gamma, can_end = 0.95, True

    def lengths(self, rng: Generator, count: int) -> np.ndarray:
        return rng.integers(6, self.steps + 1, count)

    def first(self, rng: Generator, count: int) -> Columns:
        plan = rng.choice(["basic", "plus", "family"], count)
        return {"usage": rng.normal(0, 1, count), "fatigue": rng.random(count), "plan": plan}

    def usual(self, state: Columns) -> np.ndarray:
        return np.where(state["usage"] < -1, 3, 1)

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        count, fee = len(action), 8 + 4 * (state["plan"] == "plus") + 8 * (state["plan"] == "family")
        lift = np.choose(action, [0, 0.3, 0.7, 0.8]) * np.exp(-state["fatigue"] / 2)
        usage = 0.8 * state["usage"] + lift - 0.1 + rng.normal(0, 0.4, count)
        fatigue = 0.7 * state["fatigue"] + np.choose(action, [0, 0.5, 0.4, 0.1])
        leaves = rng.random(count) < 1 / (1 + np.exp(3 + usage - 0.6 * fatigue))
        reward = fee * (action != 3) - np.choose(action, [0, 0.1, 2, 0])
        return {"usage": usage, "fatigue": fatigue, "plan": state["plan"]}, reward, leaves


class FixedShop(Shop):
    exploration = 0.0


class FixedHeating(Heating):
    exploration, logs_propensities = 0.0, False


class Placebo(Heating):
    """The heater is not connected."""

    def step(self, state: Columns, action: np.ndarray, rng: Generator) -> Outcome:
        return super().step(state, rng.integers(3, size=len(action)), rng)


TASKS = {
    "shop": Shop(),
    "heating": Heating(),
    "coupons": Coupons(),
    "machines": Machines(),
    "subscribers": Subscribers(),
    "fixed-shop": FixedShop(),
    "fixed-heating": FixedHeating(),
    "placebo": Placebo(),
}
