"""A resumed run goes on learning whatever key it changes, and loaded weights bring their own units."""

import shutil

import numpy as np
import pytest
from agent_kit import SPACES, config_and_code, random_batch
from run_kit import SMALL, small_run, weights

from rlrun.core.errors import ConfigError
from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.storage.changes import changeable_keys
from rlrun.training import check, load_policy, resume, train

COMMON = [
    "agent.lr=3e-3 agent.epsilon=0 agent.grad_clip=null agent.exploration.exponent=3 train.warmup=0",
    "agent.head.clip_returns=true train.batch_size=5 train.warmup=110",
    "train.stop_at=1e9 train.log_every=7 train.log_episodes=false train.keep_checkpoints=1 "
    "train.checkpoint_every=null train.threads=auto train.device=auto train.precision=auto "
    "eval.every=null eval.count=1 env.info=[x] env.timeout=5",
]
OF_REPLAY = ["agent.target.tau=0.5 agent.double=false agent.backup.alpha=0 train.every=7 train.updates=2"]
NEED_MORE = {"buffer.dataset", "buffer.dataset_share", "env.workers"}
"""The tests of recorded data and of workers change these."""
STEPS = 96


@pytest.mark.sampled(1)
@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("rollouts", [False, True])
def test_a_run_learns_after_any_change(tmp_path, rollouts, overlap):
    """It is saved at the end of a rollout, which with overlap has not been learned from yet."""
    keys = ["env.count=2", f"train.steps={STEPS}", f"train.overlap={overlap}", "eval.episodes=1"]
    keys += ["agent.head={kind: hl_gauss, atoms: 11}", "agent.exploration.kind=ez_greedy"]
    keys += ["buffer={kind: rollout, length: 8}"] if rollouts else ["agent.backup.kind=soft"]
    first = small_run(tmp_path / "first", *keys)
    changes = [each.split() for each in COMMON + ([] if rollouts else OF_REPLAY)]
    changes.append([f"train.overlap={not overlap}"])
    named = {each.partition("=")[0] for change in changes for each in change} | {"train.steps"} | NEED_MORE
    untried = [
        key
        for key in changeable_keys(load_policy(first.run_dir).config)
        if not any(f"{each}.".startswith(f"{key}.") for each in named)
    ]
    assert rollouts or not untried
    # Overlap matters to no other key, so those are tried once for each buffer.
    for index, change in enumerate(changes[-1:] if overlap else changes):
        run = shutil.copytree(first.run_dir, tmp_path / str(index))
        result = resume(run, [f"train.steps={STEPS + 34}", *change])
        assert result.updates > first.updates, change
        assert weights(run)["trunk.0.weight"] != weights(first.run_dir)["trunk.0.weight"], change


@pytest.mark.parametrize("change", ["train.steps=70", "agent.lr.steps=50 train.steps=61"])
def test_steps_at_a_rate_of_zero_are_refused_with_a_remedy_that_works(tmp_path, change):
    run = small_run(tmp_path / "run", "agent.lr={end: 0, steps: 60}", "train.steps=60").run_dir
    before = weights(run)
    with pytest.raises(ConfigError, match=r"agent.lr: is 0 from step \d0") as refusal:
        resume(run, change.split())
    assert "add agent.lr.steps=" in str(refusal.value)
    with pytest.raises(ConfigError, match="is 0 from step"):
        check(run / "config.yaml", change.split())
    assert resume(run, ["train.steps=70", "agent.lr.steps=70"]).steps == 70 and weights(run) != before


@pytest.mark.parametrize(
    ("keys", "is_idle"),
    [
        (["train.steps=41"], True),
        (["train.steps=42"], False),
        (["train.steps=48", "buffer={kind: rollout, length: 24}"], False),
        (["train.steps=48", "buffer={kind: rollout, length: 24}", "train.overlap=true"], True),
    ],
)
def test_a_run_that_is_too_short_for_an_update_says_so(tmp_path, caplog, keys, is_idle):
    result = train(SMALL, keys, tmp_path / "run")
    assert (result.updates == 0) == ("will make no update" in caplog.text) == is_idle


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_loaded_weights_keep_their_values_in_a_network_of_other_units(backend):
    keys = {"backend": backend, "normalize_rewards": True, "normalize_observations": True, "lr": 1e-12}
    dqn = DqnFactory(*config_and_code(**keys), SPACES).algorithm()
    network, batch = dqn.q_function, random_batch(np.random.default_rng(0))
    plain, values = network.weights(), network.q_values(batch.observations)
    dqn.observe(5 + batch.observations, np.array([7000.0]))
    dqn.learn(batch, 0)
    assert network.weights()["units.value_scale"] == 7000

    network.load_weights(plain)
    assert network.weights().keys() == plain.keys()
    np.testing.assert_allclose(network.q_values(batch.observations), values)
    dqn.learn(batch, 1)
    np.testing.assert_allclose(network.q_values(batch.observations), values, atol=1e-4)


def test_a_callback_that_loads_another_scale_leaves_a_compiled_runs_backup_in_the_tasks_units(tmp_path):
    """With one step that pays 1,000 either way, the bonus is 0.5 * 300 * log(1 / 2)."""
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym\n"
        "class Task(gym.Env):\n"
        "    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)\n"
        "    def reset(self, seed=None, options=None): return 0, {}\n"
        "    def step(self, action): return 0, 1000.0, True, False, {}\n"
        "class Load:\n"
        "    def on_log(self, run, metrics):\n"
        "        if run.step == 70:\n"
        "            weights = run.network.weights()\n"
        "            weights['units.value_scale'] *= 3\n"
        "            run.network.load_weights(weights)\n"
    )
    keys = [f"env.id={tmp_path}/mine.py:Task", f"train.callbacks=[{tmp_path}/mine.py:Load]", "train.every=1"]
    keys += ["agent.backup={kind: soft, temperature: 300, alpha: 0.5, clip: -1000}", "agent.epsilon=1"]
    run = small_run(tmp_path / "run", *keys, "train.steps=500", "agent.target.every=5").run_dir
    np.testing.assert_allclose(load_policy(run, "last").q_values(0), 1000 + 150 * np.log(0.5), rtol=0.01)
