"""Factored values against those of the joint actions, and the compiled learner against torch's."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from agent_kit import assert_same, config_and_code, make_learner, random_batch, run
from scipy.special import logsumexp
from scipy.stats import chisquare

from rlrun.agents.backups import Transitions
from rlrun.agents.losses.cql import Cql
from rlrun.agents.losses.margin import Margin
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import load_policy

GRID = f"{Path(__file__).parents[1] / 'choice_tasks.py'}:Grid"
GAMMA = 0.7
FIRST, SECOND = np.array([[0, 1], [-1, 0.5], [2, -0.5]]), np.array([[0, 1, -1], [1, 0, 0.5], [-1, -1, 0]])
ADDITIVE = {
    "successors": np.repeat([[2, 1], [0, -1], [1, 0]], 3).reshape(3, 2, 3).tolist(),
    "rewards": (FIRST[:, :, None] + SECOND[:, None]).tolist(),
}
"""Only the first choice moves, and each pays for itself. So a mean of values can be exact."""
MASKED = ADDITIVE | {"legal": [[1, 1, 1, 0, 1], [1, 0, 1, 1, 1], [1, 1, 0, 1, 0]]}
INTERACTING = ADDITIVE | {"rewards": (FIRST[:, :, None] * (1 + 0.5 * SECOND[:, None])).tolist()}
CHAIN = {"successors": [[[1] * 3] * 2, [[2] * 3] * 2, [[-1] * 3] * 2], "rewards": np.ones((3, 2, 3)).tolist()}
CHAIN["rewards"][0] = ADDITIVE["rewards"][0]
"""Only the first state's action matters, so n-step returns are exact under any behaviour."""


def joint_values(task, temperature=None):
    """Return Q [states, first, second], and -inf where illegal, by value iteration over joint actions.

    Each backup is fitted by least squares with one term for each choice, as uniform exploration fits it.
    """
    successors, rewards = np.array(task["successors"]), np.array(task["rewards"])
    flags = np.array(task.get("legal", [[1] * 5] * 3), bool)
    legal, q = flags[:, :2, None] & flags[:, None, 2:], np.zeros(rewards.shape)
    terms = np.array([[*np.eye(2)[a], *np.eye(3)[b]] for a, b in product(range(2), range(3))])
    for _ in range(60):
        values = temperature * logsumexp(q / temperature, (1, 2)) if temperature else q.max((1, 2))
        targets = rewards + GAMMA * np.where(successors < 0, 0, values[successors])
        q = np.full(rewards.shape, -np.inf)
        for own, target, allowed in zip(q, targets, legal, strict=True):
            rows = terms[allowed.ravel()]
            own[allowed] = rows @ np.linalg.lstsq(rows, target[allowed])[0]
    return q


def test_the_joint_values_by_hand():
    """The chain's later states are worth 1.7 and 1."""
    np.testing.assert_allclose(joint_values(CHAIN)[0], 1.19 + np.array([[0, 1, -1], [1, 2, 0]]))


CASES = {
    "additive": (ADDITIVE, {"agent.double": False}, None),
    "masks and dueling": (MASKED, {"agent.dueling": True}, None),
    "interacting": (INTERACTING, {"train.steps": 4000}, None),
    "n-step and priorities": (CHAIN, {"buffer.n_step": 3, "buffer.kind": "prioritized"}, None),
    "quantiles": (MASKED, {"agent.head.kind": "quantile", "agent.head.quantiles": 4}, None),
    "soft": (MASKED, {"agent.backup": "{kind: soft, temperature: 0.5, alpha: 0}"}, 0.5),
    "memory": (MASKED, {"agent.memory.size": 4, "train.batch_size": 8}, None),
    "rollouts": (MASKED, {"buffer": "{kind: rollout, length: 32, lambda: 0, epochs: 8}"}, None),
}


@pytest.mark.parametrize(
    ("case", "backend"),
    [
        *((case, "compiled") for case in CASES if case != "memory"),
        *(pytest.param(case, "torch", marks=pytest.mark.slow) for case in CASES),
    ],
)
def test_factored_values_reach_those_of_the_joint_actions(tmp_path, case, backend):
    task, keys, temperature = CASES[case]
    agent = {"actions": "factored", "backend": backend, "network": {"hidden": [24]}, "gamma": GAMMA}
    agent |= {"dueling": False, "optimizer": {"kind": "adam"}}  # The default's decay would shrink the values.
    tree = {
        "env": {"id": GRID, "kwargs": task, "max_steps": 3},
        "buffer": {"n_step": 1},
        "agent": agent | {"lr": {"start": 0.02, "end": 0}, "epsilon": 1.0, "target": {"every": 15}},
        "train": {"steps": 1200, "warmup": 100, "batch_size": 32, "every": 1},
        "eval": {"episodes": 1},
    }
    result = run(tmp_path, tree, [f"{key}={value}" for key, value in keys.items()])
    policy, expected = load_policy(result.run_dir, "last"), joint_values(task, temperature)
    options, legal = policy.q_values([0, 1, 2]), np.isfinite(expected)
    found = (options[:, :2, None] + options[:, None, 2:]) / 2
    np.testing.assert_allclose(found[legal], expected[legal], atol=0.06)


def factored_batch(rng, spaces, size):
    actions = np.stack([rng.integers(span.start, span.stop, size) for span in spaces.spans], 1)
    batch = random_batch(rng, spaces, size)._replace(actions=actions)
    if spaces.masked:
        np.put_along_axis(batch.masks, actions, True, 1)
        np.put_along_axis(batch.next_masks, rng.permutation(actions), True, 1)
        batch.next_masks[rng.random(size) < 0.2] = False
    return batch


@pytest.mark.sampled(3)
@pytest.mark.parametrize("choices", [(3, 3, 3), (2, 1, 20, 4)])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "agent",
    [
        {"dueling": True, "noisy": True},
        {"double": False, "head": {"kind": "quantile", "quantiles": 19}},
        {"backup": {"kind": "soft", "temperature": 0.5, "alpha": 0.9, "clip": -0.6}},
        {"losses": [{"kind": "cql"}]},
    ],
    ids=["dueling", "quantile", "munchausen", "cql"],
)
def test_a_compiled_update_agrees_with_autograd(choices, masked, agent):
    spaces, rng = Spaces((5,), "float32", sum(choices), masked, choices=choices), np.random.default_rng(0)
    ours, reference = (make_learner(spaces, backend=name, **agent) for name in ("compiled", "torch"))
    batch = factored_batch(rng, spaces, 21)
    for found, expected in zip(ours.update(batch, 0.01), reference.update(batch, 0.01), strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-5, equal_nan=False)
    assert_same(ours.gradients(), reference.gradients(), 1e-5)


def test_the_further_losses_are_means_over_the_choices():
    q, masks = torch.tensor([[1.0, 2.0, 0.0, 5.0, 0.5]]), torch.tensor([[True, True, True, False, True]])
    batch = Transitions(None, torch.tensor([[0, 4]]), *[None] * 4, masks, None, torch.ones(1), None, (2, 3))
    assert Cql()(batch, q, None).item() == pytest.approx((np.log(1 + np.e) + np.log(1 + np.exp(-0.5))) / 2)
    assert Margin(1.0)(batch, q, None).item() == pytest.approx((2 + 0.5) / 2)


@pytest.mark.parametrize(
    ("backend", "exploration"),
    [("compiled", "epsilon"), ("torch", "epsilon"), ("compiled", "ez_greedy")],
)
def test_each_choice_explores_by_itself_among_its_legal_options(backend, exploration):
    spaces, envs = Spaces((5,), "float32", 6, masked=True, choices=(2, 4)), 2000
    config, code = config_and_code(backend=backend, epsilon=0.5, exploration={"kind": exploration})
    config = config.model_copy(update={"env": config.env.model_copy(update={"count": envs})})
    actor = DqnFactory(config, code, spaces).algorithm().make_actor(envs)
    values = actor.q_values()[0]
    legal = np.arange(6) != 2 + values[2:].argmax()
    actions = actor.act(np.tile(legal, (envs, 1)), 0)
    shares = []
    for own in (slice(0, 2), slice(2, 6)):
        is_best = values[own] == values[own][legal[own]].max()
        shares.append((is_best + legal[own] / legal[own].sum()) / 2)
    expected, counts = envs * np.outer(*shares), np.zeros((2, 4))
    np.add.at(counts, (actions[:, 0], actions[:, 1] - 2), 1)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3
