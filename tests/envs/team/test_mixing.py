"""The mixers' mathematics: QMIX against its equation, and the compiled learner against the torch one."""

from pathlib import Path

import numpy as np
import pytest
import team_tasks
import torch

from rlrun.core.config.loader import load_sources
from rlrun.core.config.parts import QmixMixer
from rlrun.core.types import Batch
from rlrun.engine.kind import kind_of
from rlrun.envs.team.mixing.qmix import first_weights, hypernetworks
from rlrun.envs.team.mixing.torch_learner import Qmix
from rlrun.training.plan import make_plan


def test_qmix_follows_its_equation():
    chains, rng = (
        hypernetworks(QmixMixer(embedding=3, hidden=5), agents=2, state_size=4),
        np.random.default_rng(0),
    )
    weights, q, s = first_weights(chains, 0), rng.normal(size=2), rng.normal(size=4)

    def linear(name, x):
        return x @ weights[f"mixer.{name}.weight"] + weights[f"mixer.{name}.bias"]

    w1, w2, v = (linear(f"{name}.1", linear(f"{name}.0", s).clip(0)) for name in ("first", "second", "value"))
    x = q @ np.abs(w1).reshape(2, 3) + linear("bias.0", s)
    expected = np.where(x > 0, x, np.exp(x) - 1) @ np.abs(w2) + v
    assert Qmix(chains, 0)(torch.Tensor(q[None]), torch.Tensor(s[None])).item() == pytest.approx(
        expected[0], 1e-5
    )


def kind_for(task, keys):
    env = {"kind": "team", "id": f"{team_tasks.__file__}:{task}"}
    return kind_of(make_plan(load_sources({"env": env}, ["agent.network.hidden=[9]", *keys])).spec)


def random_batch(kind, rng, size=11):
    """Transitions of random play, with made-up weights."""
    envs, steps = kind.make_envs(Path(), 1, training=True), []
    envs.reset(0, 0)
    for seed in range(size):
        seen, mask = envs.observations[0].copy(), envs.masks[0].copy()
        action = kind.rows.firsts + (rng.random(mask.shape) + mask).reshape(kind.rows.agents, -1).argmax(1)
        step, ended = envs.step(action[None])
        after = step.rewards[0], 0.9 * step.discounts[0], step.observations[0].copy()
        steps.append((seed, seen, action, *after, rng.random(), mask, step.masks[0].copy()))
        if ended:
            envs.reset(0, seed)
    return Batch(
        *(
            each.astype(np.float32) if each.dtype == float else each
            for each in map(np.array, zip(*steps, strict=True))
        )
    )


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ("Leavers", ["agent.mixer.kind=qmix", "agent.mixer.embedding=5", "agent.target.tau=0.3"]),
        (
            "Unlike",
            ["agent.mixer.kind=sum", "agent.backup.kind=soft", "agent.dueling=true", "agent.double=false"],
        ),
        pytest.param("TwoStep", ["agent.mixer.kind=qmix", "agent.head.loss=huber"], marks=pytest.mark.slow),
        pytest.param("Leavers", ["buffer.kind=rollout"], marks=pytest.mark.slow),
    ],
)
def test_the_compiled_learner_agrees_with_torch_and_takes_its_state(task, keys):
    kinds = [kind_for(task, [*keys, f"agent.backend={backend}"]) for backend in ("torch", "compiled")]
    reference, compiled = (kind.factory().algorithm() for kind in kinds)
    rng = np.random.default_rng(0)
    for step in range(4):
        batch = random_batch(kinds[0], rng)
        for dqn in (reference, compiled):
            dqn.observe(batch.observations, batch.rewards.astype(float))
        assert compiled.learn(batch, step) == pytest.approx(reference.learn(batch, step), abs=1e-4)
        expected = reference.learner.gradients()
        assert compiled.learner.gradients().keys() == expected.keys()
        for name, gradient in compiled.learner.gradients().items():
            assert gradient == pytest.approx(expected[name], abs=1e-4), name
        assert compiled.metrics(step) == pytest.approx(reference.metrics(step), abs=1e-4)
        if step == 1:
            compiled = kinds[1].factory().algorithm()
            compiled.load_state(reference.state())
