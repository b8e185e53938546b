"""A replay buffer made of lists that forgets nothing, and ways to drive the real one."""

import json
from dataclasses import dataclass, field

import numpy as np

from rlrun.buffers import Replay
from rlrun.core.spaces.history import History
from rlrun.core.types import Spaces, Step

ACTIONS = 3


@dataclass
class Episode:
    ids: list = field(default_factory=list)
    stacks: list = field(default_factory=list)
    masks: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    ended: int | None = None
    """Its place in the order in which episodes ended."""


class Twin:
    """Plays random episodes into a `Replay`, and works out from scratch what that should hold."""

    def __init__(self, seed, sampler=None, shape=(2,), masked=False, end_chance=0.2, **settings):
        defaults = {"capacity": 60, "n_step": 1, "history": 1, "envs": 1, "gamma": 0.9, "replacement": False}
        settings = defaults | settings
        self.replay = Replay(shape, sampler=sampler, masks=ACTIONS if masked else None, seed=seed, **settings)
        self.capacity, self.n_step, self.gamma = settings["capacity"], settings["n_step"], settings["gamma"]
        self.history, self.envs = settings["history"], settings["envs"]
        self.shape, self.masked, self.end_chance = shape, masked, end_chance
        self.acting = [History(Spaces(shape, "float32", ACTIONS, masked, self.history), 1) for _ in self.all]
        self.rng = np.random.default_rng(seed)
        self.episodes, self.running = [], {}
        self.next_id = self.first_id = self.endings = 0

    @property
    def all(self):
        return range(self.envs)

    def start(self, env):
        self._end(env)
        self.running[env] = Episode()
        self.episodes.append(self.running[env])
        observation, mask = self._observe(env, first=True)
        self.replay.start(observation, mask=mask, env=env)

    def start_idle(self):
        for env in self.all:
            if env not in self.running:
                self.start(env)

    def add(self, env):
        """One step of one environment."""
        if env not in self.running:
            self.start(env)
        action, observation, mask, reward, discount, end = self._play(env, turn_passes=False)
        self.replay.add(action, reward, observation, discount == 0, end and discount != 0, mask=mask, env=env)

    def extend(self):
        """One step of all, some of which hand the turn to an opponent."""
        self.start_idle()
        played = [self._play(env, turn_passes=self.rng.random() < 0.3) for env in self.all]
        actions, observations, masks, *rest = (np.array(column) for column in zip(*played, strict=True))
        self.replay.extend(actions, Step(observations, masks if self.masked else None, *rest))

    def clear(self):
        self.replay.clear()
        self.episodes, self.running, self.first_id = [], {}, self.next_id

    def _observe(self, env, first=False):
        observation = self.rng.random(self.shape, np.float32)
        mask = self.rng.random(ACTIONS) < 0.5 if self.masked else None
        acting, episode = self.acting[env], self.running[env]
        acting.start(0, observation) if first else acting.push(observation[None])
        episode.ids.append(self.next_id)
        episode.stacks.append(acting.stacks[0].copy())
        episode.masks.append(mask)
        self.next_id += 1
        return observation, mask

    def _play(self, env, turn_passes):
        action, reward = int(self.rng.integers(ACTIONS)), float(self.rng.integers(-2, 3))
        end = self.rng.random() < self.end_chance
        discount = 0.0 if end and self.rng.random() < 0.5 else -1.0 if turn_passes else 1.0
        self.running[env].steps.append((action, reward, discount))
        observation, mask = self._observe(env)
        if end:
            self._end(env)
        return action, observation, mask, reward, discount, end

    def _end(self, env):
        if env in self.running:
            self.running.pop(env).ended = self.endings
            self.endings += 1

    @property
    def oldest(self):
        return max(self.first_id, self.next_id - (self.capacity or self.next_id))

    def held(self):
        """The episode and step of each transition that can be sampled, by id."""
        return {
            episode.ids[t]: (episode, t)
            for episode in self.episodes
            if episode.ids[-1] >= self.oldest
            for t in range(len(episode.steps))
            if episode.ended is not None or t + self.n_step <= len(episode.steps)
            if episode.ids[max(t - self.history + 1, 0)] >= self.oldest
        }

    def transition(self, episode, t):
        window = episode.steps[t : t + self.n_step]
        reward, discount = 0.0, 1.0
        for _, step_reward, step_discount in reversed(window):
            reward = step_reward + self.gamma * step_discount * reward
            discount *= self.gamma * step_discount
        later = t + len(window)
        masks = {"masks": episode.masks[t], "next_masks": episode.masks[later]} if self.masked else {}
        stacks = {"observations": episode.stacks[t], "next_observations": episode.stacks[later]}
        return {"actions": window[0][0], "rewards": reward, "discounts": discount, **stacks, **masks}

    def check(self):
        """Everything that the buffer can give is exactly what it should."""
        held = self.held()
        assert (len(self.replay), self.replay.rows) == (len(held), self.next_id - self.oldest)
        if held:
            batch = self.replay.sample(len(held) + 1)
            assert sorted(batch.ids) == sorted(held)
            assert (batch.masks is None) == (batch.next_masks is None) == (not self.masked)
            expected = [self.transition(*held[row]) for row in batch.ids]
            for name in expected[0]:
                actual, wanted = getattr(batch, name), np.array([each[name] for each in expected])
                assert actual.shape == wanted.shape, name
                assert np.abs(actual - wanted.astype(float)).max() < 1e-5, name


def play(replay, rewards, terminated=True, truncated=False, env=0):
    """One episode whose observations count its steps."""
    replay.start([0], env=env)
    for step, reward in enumerate(rewards, 1):
        last = step == len(rewards)
        replay.add(0, reward, [step], terminated and last, truncated and last, env=env)
    return replay


def holding(count, sampler=None, **settings):
    """A buffer whose transitions have the ids 0 to count - 1."""
    return play(Replay((1,), sampler=sampler, **{"seed": 0, "capacity": 1000} | settings), [0] * count)


def stored(state):
    """A state after a trip through a checkpoint, which takes plain arrays and JSON and shares no memory."""
    if isinstance(state, dict):
        assert all(isinstance(key, str) for key in state)
        return {key: stored(value) for key, value in state.items()}
    if isinstance(state, list):
        return [stored(value) for value in state]
    if isinstance(state, np.ndarray):
        assert state.dtype.kind in "biuf"
        return np.frombuffer(state.tobytes(), state.dtype).reshape(state.shape)
    return json.loads(json.dumps(state, allow_nan=False))


def assert_frequencies(replay, probabilities, batch_size=100, batches=400):
    """Ids 0, 1, ... are drawn within 4.5 standard deviations of their expected counts."""
    ids = np.concatenate([replay.sample(batch_size).ids for _ in range(batches)])
    chance = np.array(probabilities) / np.sum(probabilities)
    counts = np.bincount(ids, minlength=len(chance))
    assert np.all(np.abs(counts - len(ids) * chance) <= 4.5 * np.sqrt(len(ids) * chance * (1 - chance)))
