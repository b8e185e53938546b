"""Sampled sequences, against a buffer of lists."""

from functools import partial

import numpy as np
import pytest
from buffers.twin import Twin, assert_frequencies, play, stored

from rlrun.buffers import Prioritized
from rlrun.buffers.sequences import SequenceReplay
from rlrun.core.config.agent import GruMemory


def sequence_replay(length, refresh=0):
    return partial(SequenceReplay, memory=GruMemory(length=length, refresh=refresh), state_size=1)


def sequences_of(batch):
    """Each sequence's slices of the rows and of the transitions."""
    lengths = batch.sequences.lengths
    rows, transitions = (np.cumsum([0, *counts]) for counts in (lengths.sum(1), lengths[:, 1]))
    return [(slice(*rows[i : i + 2]), slice(*transitions[i : i + 2])) for i in range(len(lengths))]


@pytest.mark.sampled(10)
@pytest.mark.parametrize("seed", range(30))
def test_sequences_agree_with_the_twin(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    length, refresh, n_step, history, envs = rng.integers([1, 0, 1, 1, 1], [8, 6, 4, 4, 4]).tolist()
    monkeypatch.setattr("buffers.twin.Replay", sequence_replay(length, refresh))
    settings = {"n_step": n_step, "history": history, "envs": envs, "capacity": [60, None][seed % 2]}
    twin = Twin(seed, masked=seed % 3 == 0, end_chance=0.08, replacement=True, **settings)
    for turn in range(120):
        twin.start_idle()
        twin.replay.states[:, 0] = twin.next_id + np.arange(envs)  # A state is the id of its own row.
        twin.extend()
        if turn == 70:
            state, twin.replay = stored(twin.replay.state()), Twin(0, masked=twin.masked, **settings).replay
            twin.replay.load_state(state)
            twin.replay._replacement = True
        if turn % 6 or not (held := twin.held()):
            continue
        batch = twin.replay.sample(5)
        assert len(batch.sequences.lengths) == 5
        for (rows, own), (refreshing, *_), state in zip(
            sequences_of(batch), batch.sequences.lengths, batch.sequences.states, strict=True
        ):
            episode, first = held[batch.ids[own][0]]
            start, ids = first - first % length, episode.ids
            times = [t for t in range(start, min(start + length, len(ids))) if ids[t] in held]
            assert batch.ids[own].tolist() == [ids[t] for t in times]
            begin = min(t for t in range(max(start - refresh, 0), first + 1) if ids[t] in held)
            assert refreshing == first - begin
            assert state == (ids[begin] if begin and (begin + refresh) % length == 0 else 0)
            observations = batch.observations[rows]
            np.testing.assert_array_equal(observations, episode.stacks[begin : begin + len(observations)])
            actions = [action for action, *_ in episode.steps[begin : begin + len(observations) - 1]]
            assert batch.sequences.taken[rows][:-1].tolist() == actions
            for place, t in enumerate(times):
                expected = twin.transition(episode, t)
                later = observations[refreshing + place + batch.sequences.spans[own][place]]
                np.testing.assert_array_equal(later, expected.pop("next_observations"))
                for name in expected.keys() - {"observations"}:
                    np.testing.assert_allclose(getattr(batch, name)[own][place], expected[name], atol=1e-5)


def test_a_sequence_is_drawn_in_proportion_to_its_length():
    replay = play(
        play(sequence_replay(4)((1,), seed=0), [0] * 6), [0]
    )  # The sequences have 4, 2 and 1 steps.
    shares = np.bincount(replay.sample(4000).sequences.lengths[:, 1]) / 4000
    np.testing.assert_allclose(shares, np.array([0, 1, 2, 0, 4]) / 7, atol=0.025)


def test_a_sequences_priority_mixes_its_largest_and_its_mean_error():
    replay = sequence_replay(3)((1,), sampler=Prioritized(alpha=1, eps=0, error_max=None), seed=0)
    batch = play(replay, [0] * 5).sample(20)
    replay.update(batch.ids, np.array([0, -10, 2, 1, 3.0])[batch.ids])
    replay.sample = super(SequenceReplay, replay).sample
    assert_frequencies(replay, [9.4] * 3 + [2.9] * 2)


def test_an_annealed_horizon_reaches_beyond_the_sequence():
    replay = play(sequence_replay(2)((1,), n_step=1, gamma=1, seed=0), [1, 2, 4, 8, 16])
    replay.set_horizon(3, 0.5)
    batch = replay.sample(20)
    for rows, own in sequences_of(batch):
        ids, later = batch.ids[own], np.arange(own.stop - own.start) + batch.sequences.spans[own]
        assert batch.observations[rows][later, 0].tolist() == np.minimum(ids + 3, 5).tolist()
        assert batch.rewards[own].tolist() == np.array([3, 6, 12, 16, 16])[ids].tolist()
