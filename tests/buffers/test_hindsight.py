"""Relabelled transitions, against returns that are worked out step by step."""

import numpy as np
import pytest
from buffers.twin import stored

from rlrun.buffers.hindsight import HindsightReplay


class Line:
    """An observation is a unique label, the place that is achieved, and the desired one."""

    achieved, desired = slice(1, 2), slice(2, 3)

    def __init__(self, says_when_it_ends=True, ends=True):
        self.says_when_it_ends, self.ends = says_when_it_ends, ends

    def rewards(self, achieved, desired):
        return -np.abs(achieved - desired)[:, 0]

    def check(self, outcomes, rewards, discounts):
        pass

    def reached(self, achieved, desired):
        return (achieved == desired)[:, 0] & (self.ends or not self.says_when_it_ends)


def filled(rng, rules, n_step, share=1.0, history=1, envs=1, capacity=80):
    """A buffer of random walks, which may also end by a fall or a time limit. Also each row's episode."""
    settings = {"history": history, "envs": envs, "capacity": capacity, "gamma": 1, "seed": rng}
    replay, rows, running = HindsightReplay((3,), goals=rules, share=share, **settings), [], {}
    replay.set_horizon(n_step, 0.9)
    for _ in range(150):
        if (env := int(rng.integers(envs))) not in running:
            running[env] = episode = {
                "goal": rng.integers(6),
                "labels": [len(rows)],
                "places": [-1],
                "fell": 0,
            }
            rows.append((episode, 0))
            replay.start([len(rows) - 1, -1, episode["goal"]], env=env)
        episode, place = running[env], rng.integers(6)
        has_won = rules.ends and place == episode["goal"]
        episode["fell"] = not has_won and rng.random() < 0.1
        terminated, truncated = has_won or episode["fell"], rng.random() < 0.1
        observation, reward = [len(rows), place, episode["goal"]], -abs(place - episode["goal"])
        replay.add(0, reward, observation, terminated, truncated, env=env)
        episode["labels"].append(len(rows))
        episode["places"].append(place)
        rows.append((episode, len(episode["places"]) - 1))
        if terminated or truncated:
            del running[env]
    return replay, rows


@pytest.mark.parametrize("seed", range(24))
def test_relabelled_rows_agree_with_the_twin(seed):
    rng, rules = np.random.default_rng(seed), Line(seed % 2 == 0, seed % 3 > 0)
    n_step, history, envs = rng.integers(1, [6, 4, 4]).tolist()
    replay, rows = filled(rng, rules, n_step, history=history, envs=envs)
    batch = replay.sample(300)
    stacks, next_stacks = (
        each.reshape(300, history, 3) for each in (batch.observations, batch.next_observations)
    )
    for i, (episode, t) in enumerate(rows[row] for row in batch.ids):
        goal, places = stacks[i, -1, 2], episode["places"]
        assert (
            goal in places[t + 1 :]
            and (stacks[i, :, 2] == goal).all()
            and (next_stacks[i, :, 2] == goal).all()
        )
        reward, discount = 0.0, 1.0
        for later in range(t + 1, min(t + 1 + n_step, len(places))):
            reward -= discount * abs(places[later] - goal)
            has_ended = (rules.ends and places[later] == goal) or (
                episode["fell"] and later == len(places) - 1
            )
            discount *= 0 if has_ended else 0.9
        assert (batch.rewards[i], batch.discounts[i]) == pytest.approx((reward, discount), abs=1e-5)
        assert (stacks[i, -1, 0], next_stacks[i, -1, 0]) == (episode["labels"][t], episode["labels"][later])


def test_the_share_is_kept_and_each_later_goal_is_equally_likely():
    replay = HindsightReplay((3,), goals=Line(), share=0.8, gamma=1, seed=0)
    replay.set_horizon(1, 0.9)
    replay.start([0, 0, 9])
    for place in range(1, 5):
        replay.add(0, place - 9, [place, place, 9], truncated=place == 4)
    batch = replay.sample(40_000)
    goals = batch.observations[batch.ids == 0, 2].astype(int)
    np.testing.assert_allclose(np.bincount(goals) / len(goals), [0, *[0.2] * 4, 0, 0, 0, 0, 0.2], atol=0.015)
    assert (replay.peek(9)[:, 2] == 9).all()  # The log itself is as it was.


def test_what_was_learned_of_the_goals_end_is_saved():
    rules = Line(says_when_it_ends=False, ends=False)
    (first, _), (second, _) = (filled(np.random.default_rng(0), rules, 2) for _ in range(2))
    first.sample(200)
    second.load_state(stored(first.state()))
    for _ in range(20):
        np.testing.assert_equal(*(each.sample(1) for each in (first, second)))
