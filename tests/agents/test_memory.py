"""The recurrent network, its actor, and whole runs that need them."""

import json
from copy import deepcopy

import numpy as np
import pytest
import torch
from agent_kit import EXAMPLES, HEADS, TASK, config_and_code, run
from run_kit import assert_same_run, kill_after_checkpoint, small_run, write_config

from rlrun.agents.actor import Actor
from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError
from rlrun.core.types import Batch, Sequences, Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.storage.folder import RunFolder
from rlrun.experiments import compare
from rlrun.training import check, evaluate, load_policy, resume

CUE = TASK.replace("Table", "Cue")
SPACES = Spaces((5,), "float32", 3)


def random_sequences(rng, lengths):
    lengths = np.array(lengths)
    rows, count = lengths.sum(), lengths[:, 1].sum()
    spans = np.concatenate([np.full(trained, later) for _, trained, later in lengths])
    ones, states = np.ones(count, np.float32), rng.normal(size=(len(lengths), 7)).astype(np.float32)
    observations, taken = rng.normal(size=(rows, 5)).astype(np.float32), rng.integers(3, size=rows)
    fields = np.arange(count), observations, rng.integers(3, size=count), ones, 0.9 * ones, observations[:0]
    return Batch(*fields, ones, sequences=Sequences(lengths, states, taken, spans))


def test_training_sees_the_values_that_an_actor_would():
    learner = DqnFactory(*config_and_code(memory={"size": 4}, dueling=True), SPACES).learner()
    learner.update(
        batch := random_sequences(np.random.default_rng(0), [(0, 4, 1), (3, 1, 2), (1, 6, 3)]), 0.1
    )
    transitions, (lengths, states, taken, _) = learner.prepare_batch(batch), batch.sequences
    for network in (learner.online, learner.target):
        acted, now, later, row = [], [], [], 0
        for (refreshing, trained, ahead), state in zip(lengths, states, strict=True):
            actor = Actor(SPACES, 1, network.q_values, 4)
            actor.load_state({"history": batch.observations[row], "memory": state})
            now += range(row + refreshing, row + refreshing + trained)
            later += range(row + refreshing + ahead, row + refreshing + ahead + trained)
            for _ in range(refreshing + trained + ahead):
                acted.append(actor.q_values()[0])
                row += 1
                actor.observe(batch.observations[row % len(taken)][None], taken[row - 1 : row])
        for inputs, rows in ((transitions.observations, now), (transitions.next_observations, later)):
            np.testing.assert_allclose(network.values(inputs).detach(), np.array(acted)[rows], atol=1e-5)


def test_each_sequence_counts_the_same_in_every_loss():
    """A batch's gradient is then the mean of those of its sequences alone, however long each is."""
    both = random_sequences(np.random.default_rng(0), [(0, 7, 1), (0, 2, 1)])

    def gradient(rows, transitions, sequences):
        own = {
            name: getattr(both, name)[transitions]
            for name in ("ids", "actions", "rewards", "discounts", "weights")
        }
        lengths, states, taken, spans = both.sequences
        own["sequences"] = Sequences(lengths[sequences], states[sequences], taken[rows], spans[transitions])
        own["observations"] = both.observations[rows]
        learner = DqnFactory(*config_and_code(memory={"size": 4}, losses=["cql"]), SPACES).learner()
        learner.update(both._replace(**own), 0.1)
        deepcopy(learner.online)  # As a callback may. torch refuses a network that holds a batch's features.
        return np.concatenate([each.ravel() for each in learner.gradients().values()])

    alone = gradient(np.s_[:8], np.s_[:7], np.s_[:1]) + gradient(np.s_[8:], np.s_[7:], np.s_[1:])
    np.testing.assert_allclose(gradient(*[np.s_[:]] * 3), alone / 2, atol=1e-5)


def test_the_gradient_flows_back_through_time_but_not_into_the_refreshing_steps():
    network = DqnFactory(*config_and_code(memory={"size": 4}), SPACES).learner().online
    x = torch.randn(6, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    network.unroll(x, torch.zeros(6, 3), torch.zeros(1, 4), np.array([[2, 4]]))[4].sum().backward()
    assert x.grad.any(1).tolist() == [False, False, True, True, True, False]


def test_an_actor_remembers_steps_whose_values_it_never_asked_for_and_forgets_at_an_episodes_start():
    network, rng = (
        DqnFactory(*config_and_code(memory={"size": 4}), SPACES).q_function(),
        np.random.default_rng(0),
    )
    asking, blind = (Actor(SPACES, 2, network.q_values, 4) for _ in range(2))
    for observations in rng.normal(size=(4, 2, 5)):
        asking.act(None)
        for actor in (asking, blind):
            actor.observe(observations, np.array([2, 0]))
    np.testing.assert_array_equal(asking.states, blind.states)
    blind.start_episode(1, np.zeros(5))
    assert blind.states[0, :4].all() and blind.states[:, 4:].tolist() == [[0, 0, 1], [0, 0, 0]]
    assert not blind.states[1].any()


def cue_config(task, **memory):
    own = {"network": {"hidden": [16]}, "gamma": 0.8, "lr": {"start": 0.02, "end": 0}, "epsilon": 1.0}
    return {
        "env": {"id": CUE, "kwargs": task, "count": 4},
        "buffer": {"n_step": 1, "capacity": 400},
        "agent": own | {"memory": {"size": 12} | memory, "target": {"every": 40}},
        "train": {"steps": 2400, "warmup": 100, "every": 4, "batch_size": 16},
        "eval": {"episodes": 1},
    }


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("task", "overrides"),
    [
        ({}, []),
        ({"masked": True}, ["buffer.kind=prioritized", "agent.dueling=true"]),
    ],
    ids=["whole episodes", "masks and priorities"],
)
def test_a_run_reaches_the_values_that_only_memory_can_give(tmp_path, task, overrides):
    policy = load_policy(run(tmp_path, cue_config(task), overrides).run_dir, "last")
    for cue in (0, 1):
        policy.reset()
        for time, observation in enumerate([cue, 2, 2]):
            left = 2 - time
            expected = [0.8**left] * 2 if left else np.eye(2)[cue]
            np.testing.assert_allclose(policy.q_values(observation)[:2], expected, atol=0.06)
            policy.act(observation, [1, 1, 0] if task.get("masked") else None)
    assert policy.evaluate(20).mean_return == 1


def test_a_run_stores_the_actors_state_where_a_later_sequence_begins_to_refresh(tmp_path):
    untrained = ["env.count=1", "train.steps=40", "agent.epsilon=0"]
    result = run(tmp_path, cue_config({"steps": 4}, length=3, refresh=1), untrained)
    stored, policy = RunFolder(result.run_dir).read_state()["loop"]["replay"], load_policy(result.run_dir)
    assert stored["kept_slots"].tolist() == list(range(2, 50, 5))
    for slot, state in zip(stored["kept_slots"], stored["kept"], strict=True):
        policy.reset()
        for observation in stored["log"]["observations"][slot - 2 : slot + 1]:
            policy.act(observation.argmax())
        np.testing.assert_allclose(state, policy._actor.states[0], atol=1e-6)


@pytest.mark.slow
def test_the_last_action_is_remembered_even_if_it_was_random(tmp_path):
    result = run(tmp_path, cue_config({"echo": True}))
    # Half of the first actions are random. The last is then right unless it is the quarter that is wrong.
    scores = evaluate(result.run_dir, "last", 600, overrides={"eval.epsilon": 0.5})
    assert scores.mean_return == pytest.approx(0.75, abs=0.05)


MEMORY = "agent.memory={size: 4, length: 6, refresh: 2}", "agent.backend=auto", "train.every=13"


def test_a_killed_run_resumes_exactly(tmp_path):
    overrides = *MEMORY, "buffer.kind=prioritized", "env.count=2", "env.history=2"
    kill_after_checkpoint(tmp_path / "killed", 100, write_config(tmp_path), *overrides)
    assert_same_run(resume(tmp_path / "killed").run_dir, small_run(tmp_path / "whole", *overrides).run_dir)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "keys",
    [
        {"agent.head": HEADS["iqn"], "agent.backup.kind": "soft", "agent.noisy": True},
        {"agent.head": HEADS["c51"], "buffer.kind": "elite", "train.overlap": True},
        {"agent.resets.every": 100, "buffer.n_step": {"start": 5, "end": 1}, "buffer.capacity": None},
        {"agent.losses": [f"{EXAMPLES}/own_loss/reward_prediction.py:RewardPrediction"]},
        {"env.id": "MiniGrid-Empty-5x5-v0", "agent.network.kind": "conv"},
        {"env.id": "MinAtar/Breakout-v1", "agent.network.kind": "conv", "agent.random_shift": 1},
    ],
    ids=["iqn", "c51", "resets", "own loss", "dict", "shifts"],
)
def test_memory_combines_with_the_other_parts(tmp_path, keys):
    result = small_run(
        tmp_path / "run", *MEMORY, *(f"{key}={json.dumps(value)}" for key, value in keys.items())
    )
    assert result.updates == 20 and np.isfinite(evaluate(result.run_dir, episodes=2).mean_return)


@pytest.mark.slow
def test_memory_is_inherited_from_a_policy_and_named_in_a_comparison(tmp_path):
    runs = [small_run(tmp_path / name, *MEMORY[skipped:]).run_dir for name, skipped in (("a", 0), ("b", 1))]
    assert "agent.memory=gru" in [group.name for group in compare(runs).groups]
    inheriting = check(write_config(tmp_path), [MEMORY[1], f"agent.init_from={runs[0]}"])
    assert inheriting.config["agent"]["memory"]["size"] == 4


def test_a_loss_that_makes_up_its_own_inputs_is_refused(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "class Noisy:\n"
        "    def __call__(self, batch, q_values, network):\n"
        "        return network.values(batch.observations + 0.1).sum(1)\n"
    )
    with pytest.raises(ConfigError, match="depends on the steps before"):
        check(write_config(tmp_path), [*MEMORY, f"agent.losses=[{tmp_path}/noisy.py:Noisy]"])


@pytest.mark.parametrize(
    ("preset", "override", "key"),
    [
        ("connect4", "seed=0", "agent.memory"),
        ("cartpole", "buffer.kind=rollout", "agent.memory"),
        ("cartpole", "buffer.hindsight=0.5", "buffer.hindsight"),
        ("cartpole", "buffer.replacement=false", "buffer.replacement"),
        ("cartpole", "agent.memory.kind=lstm", "agent.memory.kind"),
    ],
)
def test_what_cannot_work_is_refused_by_name(preset, override, key):
    with pytest.raises(ConfigError) as refusal:
        load_config(preset, ["agent.memory.size=8", "agent.backup.kind=greedy", override])
    assert refusal.value.key == key


def test_a_batch_that_was_meant_for_transitions_is_warned_of(caplog):
    check({"env": {"id": "CartPole-v1"}, "agent": {"memory": {}}})
    assert "whole sequences" not in caplog.text
    check("mountaincar", ["agent.memory.kind=gru"])
    assert "whole sequences" in caplog.text


def test_the_defaults_count_sequences_unless_they_are_given():
    config = load_config(
        {"env": {"kind": "atari", "id": "Pong"}, "agent": {"memory": {}}, "train": {"every": 5}}
    )
    assert (config.train.batch_size, config.train.every, config.dqn.memory.length) == (8, 5, 80)
