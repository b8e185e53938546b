"""Collecting episodes, and learning from them offline or beside live play."""

import dataclasses
import json
import shutil
import subprocess
import sys

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
import torch
from agent_kit import TASK, logged
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from run_kit import PARTS, assert_same_run, kill_after_checkpoint, small_run, stopped_run, write_config
from scipy.optimize import brentq
from scipy.special import expit
from typer.testing import CliRunner

from rlrun.agents.backups import Transitions
from rlrun.agents.losses.cql import Cql
from rlrun.agents.losses.margin import Margin
from rlrun.cli.main import app
from rlrun.core.config.fields import with_value
from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.kind import kind_of
from rlrun.engine.storage.policy_file import read_policy
from rlrun.experiments import compare, sweep
from rlrun.training import check, collect, evaluate, load_policy, resume, train

TORCH = "agent.backend=auto"
BANDIT = {"id": TASK, "kwargs": {"successors": [[-1, -1]], "rewards": [[1, 2]]}}


def write(folder, episodes, observations=None, actions=None):
    """A data set of the one-state task, in which each episode is the keys that differ from pulling arm 0."""
    plain = {
        "observations": [0, 0],
        "actions": [0],
        "rewards": [1.0],
        "terminations": [True],
        "truncations": [False],
    }
    folder.mkdir()
    spaces = observations or gym.spaces.Discrete(1), actions or gym.spaces.Discrete(2)
    MinariStorage.new(folder / "data", *spaces).update_episodes(
        [EpisodeBuffer(**plain | each) for each in episodes]
    )
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    return collect(small_run(folder / "run").run_dir, folder / "data", 6, 0.5).path


def test_the_losses_by_hand():
    q, masks = (
        torch.tensor([[1.0, 2, 9], [3, 2.5, 0], [0, 5, 0]]),
        torch.tensor([[1, 1, 0], [1, 1, 1], [1, 1, 1]]) > 0,
    )
    recorded, exp = torch.tensor([True, True, False]), np.exp
    batch = Transitions(None, torch.tensor([0, 0, 2]), None, None, None, None, masks, None, recorded)
    expected = np.log([1 + exp(1), 1 + exp(-0.5) + exp(-3), 2 + exp(5)])
    np.testing.assert_allclose(Cql()(batch, q, None), expected, rtol=1e-6)
    np.testing.assert_allclose(Margin()(batch, q, None), [1.8, 0.3, 0], atol=1e-6)
    (margin := Margin(100)).set_reward_scale(1000)
    np.testing.assert_allclose(margin(batch, q, None), [1.1, 0, 0], atol=1e-6)


def bandit_values(tmp_path, episodes, **keys):
    config = {"env": BANDIT, "agent": {"lr": {"start": 0.02, "end": 0}, "network": {"hidden": [8]}}}
    keys |= {
        "buffer.dataset": write(tmp_path / "data", episodes),
        "train.steps": 600,
        "train.batch_size": 256,
    }
    return load_policy(train(config, keys, tmp_path / "run").run_dir, "last").q_values(0)


def test_offline_learning_reaches_the_minimum_of_the_cql_objective(tmp_path):
    """With a share p of an arm in the data, the slope p * (Q - r) + softmax(Q) - p is 0."""

    def values(share):
        return 1 + (0.75 - share) / 0.75, 2 + (share - 0.75) / 0.25

    share = brentq(lambda share: expit(np.subtract(*values(share))) - share, 0, 1)
    found = bandit_values(
        tmp_path, [{}] * 3 + [{"actions": [1], "rewards": [2.0]}], **{"train.offline": True}
    )
    np.testing.assert_allclose(found, values(share), atol=0.04)


def test_demonstrations_outweigh_a_slightly_better_action(tmp_path):
    """The margin's slope of a half exceeds those of the squared errors, so the lead is exactly the margin.

    Arm 0 has three quarters of each batch, and arm 1 the rest: 3 * (Q0 - 1) + (Q0 - 0.8 - 2) = 0.
    """
    keys = {"buffer.dataset_share": 0.5, "agent.epsilon": 1, "train.warmup": 50, "train.every": 1}
    np.testing.assert_allclose(bandit_values(tmp_path, [{}], **keys), [1.45, 0.65], atol=0.06)


def test_an_offline_run_never_makes_a_training_environment(tmp_path, data):
    wrapper = f"env.wrappers=[{{name: '{tmp_path}/once.py:Once', train_only: true}}]"
    (tmp_path / "once.py").write_text(
        "import gymnasium\n"
        "class Once(gymnasium.Wrapper):\n"
        "    steps = 0\n"
        "    def step(self, action):\n"
        "        self.steps += 1\n"
        "        assert self.steps < 200\n"  # Planning tries a few.
        "        return self.env.step(action)\n"
    )
    result = small_run(tmp_path / "run", TORCH, wrapper, f"buffer.dataset={data}", "train.offline=true")
    assert result.steps == result.updates == 300
    assert logged(result, "episode/return") == [] and len(logged(result, "train/loss_cql")) == 5


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "overrides",
    [
        ("train.offline=true", "buffer.kind=prioritized", "env.history=2"),
        ("buffer.kind=elite", "env.count=2", "buffer.n_step={start: 4, end: 1}"),
        ("agent.memory={size: 4, length: 6, refresh: 2}", "buffer.kind=prioritized", "train.every=13"),
    ],
    ids=["offline", "demonstrations", "with memory"],
)
def test_a_killed_run_resumes_exactly(tmp_path, data, overrides):
    overrides = TORCH, f"buffer.dataset={data}", *overrides
    kill_after_checkpoint(tmp_path / "killed", 100, write_config(tmp_path), *overrides)
    assert_same_run(resume(tmp_path / "killed").run_dir, small_run(tmp_path / "whole", *overrides).run_dir)


def test_resuming_refuses_changed_data_and_follows_moved_data(tmp_path, data):
    own = shutil.copytree(data, tmp_path / "own")
    stopped_run(run := tmp_path / "run", 50, TORCH, f"buffer.dataset={own}")
    with h5py.File(own / "data/main_data.hdf5", "r+") as file:
        file["episode_3/rewards"][0] = 5
    with pytest.raises(ConfigError, match="not the data that the run was trained on"):
        resume(run)
    shutil.rmtree(own)
    assert np.isfinite(evaluate(run, "last", 1).mean_return)
    moved = shutil.copytree(data, tmp_path / "moved")
    for name in ("Thumbs.db", "notes.txt", "main_data - Copy.hdf5"):
        (moved / "data" / name).write_text("no episode")
    assert resume(run, [f"buffer.dataset={moved}"]).steps == 300


def test_the_data_sets_share_can_change_on_resuming(tmp_path, data):
    stopped_run(run := tmp_path / "run", 50, f"buffer.dataset={data}", "agent.losses=[]")
    ages = logged(resume(run, ["buffer.dataset_share=0"]), "dataset/sample_age")
    assert len(ages) == 1  # Only the first of the five logged points has steps from before the change.


def test_a_run_cannot_gain_or_lose_a_data_set(tmp_path, data):
    stopped_run(tmp_path / "with", 5, f"buffer.dataset={data}", "agent.losses=[]")
    stopped_run(tmp_path / "without", 5)
    for name, value in (("with", "null"), ("without", data)):
        with pytest.raises(ConfigError, match="not the data" if name == "with" else "cannot change"):
            resume(tmp_path / name, [f"buffer.dataset={value}"])


@pytest.mark.slow
def test_each_of_the_three_can_be_swept(tmp_path, data):
    short = [TORCH, "train.steps=60", "train.every=1"]
    grids = [
        [f"buffer.dataset={data}", "train.offline=true", "agent.lr=1e-3,1e-2"],
        ["agent.memory.size=2,4"],
        [f"env.id={PARTS.with_name('goal_tasks.py')}:Walk", "buffer.hindsight=0,0.5"],
    ]
    for number, grid in enumerate(grids):
        sweep(write_config(tmp_path), [*short, *grid], seeds=1, out=tmp_path / str(number), jobs=1)
        assert len(compare([tmp_path / str(number)]).groups) == 2


@pytest.mark.parametrize(
    ("episode", "cause"),
    [
        ({"actions": [2]}, "action 2 is outside"),
        ({"actions": [0.5]}, "action 0.5 is outside"),
        ({"observations": [0]}, "has 1 observations, where its rewards call for 2"),
        ({"observations": [0, 1]}, "outside 0..0"),
        ({"rewards": [np.nan]}, "non-finite"),
        (
            {"rewards": [1, 1], "terminations": [True, True], "truncations": [False] * 2},
            "goes on after its end",
        ),
    ],
)
def test_a_bad_episode_is_refused_by_its_number(tmp_path, episode, cause):
    with pytest.raises(ConfigError, match=f"episode 2: .*{cause}"):
        check({"env": BANDIT, "buffer": {"dataset": write(tmp_path / "data", [{}, {}, episode, {}])}})


def test_a_folder_that_does_not_fit_is_refused(tmp_path, data):
    cut, nameless, huge = (shutil.copytree(data, tmp_path / name) for name in ("cut", "nameless", "huge"))
    (cut / "data/main_data.hdf5").write_bytes((data / "data/main_data.hdf5").read_bytes()[:3000])
    metadata = json.loads((data / "data/metadata.json").read_text())
    (huge / "data/metadata.json").write_text(json.dumps(metadata | {"total_steps": 10**13}))
    del metadata["action_space"]
    (nameless / "data/metadata.json").write_text(json.dumps(metadata))
    three_arms = write(tmp_path / "three", [{}], actions=gym.spaces.Discrete(3))
    cartpole = {"id": "CartPole-v1"}
    for env, folder, cause in [
        (BANDIT, data, "the observations in .* are of Box"),
        (BANDIT, three_arms, r"the actions in .* are of Discrete\(3\)"),
        (cartpole, tmp_path, "is no Minari data set"),
        (cartpole, cut, "episode 0: OSError"),
        (cartpole, nameless, "does not give both spaces"),
        (cartpole, huge, "observations need"),
    ]:
        with pytest.raises(ConfigError, match=cause) as refusal:
            check({"env": env, "buffer": {"dataset": folder}})
        assert refusal.value.key == "buffer.dataset"
    assert check({"env": {"id": "CartPole-v0"}, "buffer": {"dataset": data / "data"}}).memory["dataset"] > 0


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        (["train.offline=true"], "train.offline"),
        (["agent.losses=margin"], "agent.losses"),
        (["buffer.dataset=d", "train.offline=true", "train.every=4"], "train.every"),
        (["buffer.dataset=d", "buffer.kind=rollout"], "buffer.dataset"),
    ],
)
def test_what_cannot_work_is_refused_by_name(overrides, key):
    with pytest.raises(ConfigError) as refusal:
        load_config("mountaincar", overrides)
    assert refusal.value.key == key


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "env",
    [
        {"id": f"{PARTS}:Maze", "history": 2},
        {"id": "MiniGrid-Empty-5x5-v0"},
        {"id": "Blackjack-v1"},
        {"id": "MinAtar/Breakout-v1"},
        {"id": "popgym-BattleshipEasy-v0"},
        {"id": "MountainCar-v0", "rescale": True},
        {"kind": "atari", "id": "Breakout", "size": 40},
    ],
    ids=lambda env: env["id"][-22:],
)
def test_what_is_read_back_is_what_the_task_gives_in_training(tmp_path, env):
    config = {
        "env": env,
        "agent": {"network": {"kind": "mlp", "hidden": [4]}},
        "eval": {"max_steps": 60, "episodes": 1},
    }
    run = train(config, {"train.steps": 1, "buffer.capacity": 2000}, tmp_path / "run").run_dir
    done = collect(run, tmp_path / "my data", 3, 1.0)
    opened = minari.MinariDataset(done.path / "data")
    assert (opened.total_episodes, opened.total_steps, opened.spec.dataset_id) == (
        3,
        done.steps,
        "my_data-v0",
    )
    assert np.mean([episode.rewards.sum() for episode in opened]) == pytest.approx(done.mean_return)
    assert all(episode.terminations[-1] != episode.truncations[-1] for episode in opened)

    spec = read_policy(run, "last").spec
    kind = kind_of(
        dataclasses.replace(spec, config=with_value(spec.config, "buffer.dataset", str(done.path)))
    )
    envs, seeds = kind.make_envs(run, 1, training=True), opened.storage.get_episode_metadata(range(3))
    for episode, stored in zip(kind.dataset().episodes(), list(seeds), strict=True):
        envs.reset(0, stored["seed"])
        np.testing.assert_array_equal(envs.observations[0], episode.observations[0])
        for time in range(len(episode.actions)):
            step, _ = envs.step(episode.actions[time : time + 1])
            np.testing.assert_array_equal(step.observations[0], episode.observations[time + 1])
            assert (step.rewards[0], step.discounts[0]) == (episode.rewards[time], episode.discounts[time])
            assert step.masks is None or (step.masks[0] == episode.masks[time + 1]).all()


def test_the_command_reports_and_never_overwrites(tmp_path, data):
    arguments = ["collect", str(data.parent / "run"), str(tmp_path / "out"), "--episodes", "2", "--json"]
    first, second = (CliRunner().invoke(app, [*arguments, "--epsilon", "0.3"]) for _ in range(2))
    assert json.loads(first.stdout).items() >= {"episodes": 2, "epsilon": 0.3}.items()
    assert second.exit_code == 2 and "already exists" in second.stdout
    with pytest.raises(InputError, match="from 0 to 1"):
        collect(data.parent / "run", tmp_path / "other", 1, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


ODD = """
import gymnasium as gym
import numpy as np

class Odd(gym.Env):
    time = 0  # All copies in a process share it.
    action_space = gym.spaces.MultiDiscrete([2, 2])

    def __init__(self, key="time"):
        self.key, self.observation_space = key, gym.spaces.Dict({key: gym.spaces.Box(0, 99)})

    def reset(self, *, seed=None, options=None):
        Odd.time = -1
        return self.step(None)[::4]

    def step(self, action):
        Odd.time += 1
        info = {"action_mask": np.array([1, 1, 1, 0]), "huge": 2**70, "a/b": 1}
        return {self.key: np.float32([Odd.time])}, 3.0, Odd.time == 4, False, info
"""


@pytest.mark.slow
def test_shared_state_joint_masks_odd_infos_and_normalized_rewards_are_recorded_truly(tmp_path):
    (tmp_path / "odd.py").write_text(ODD)
    config = {"env": {"id": f"{tmp_path}/odd.py:Odd", "wrappers": ["NormalizeReward"]}, "train": {"steps": 1}}
    run = train(config, {"eval.episodes": 1}, tmp_path / "run").run_dir
    path = collect(run, tmp_path / "data", 3, 1.0).path
    for episode in minari.MinariDataset(path / "data"):
        assert episode.observations["time"].ravel().tolist() == [0, 1, 2, 3, 4]
        assert episode.rewards.tolist() == [3] * 4 and list(episode.infos) == ["action_mask"]
    again = check(run / "config.yaml", [f"buffer.dataset={path}", "train.offline=true", TORCH])
    assert [loss["kind"] for loss in again.config["agent"]["losses"]] == ["cql"]


def test_a_key_that_minari_cannot_store_is_refused(tmp_path):
    (tmp_path / "odd.py").write_text(ODD.replace("Odd.time", "self.time"))
    env = {"id": f"{tmp_path}/odd.py:Odd", "kwargs": {"key": "arm/pos"}}
    run = train({"env": env}, {"train.steps": 1, "eval.episodes": 1}, tmp_path / "run").run_dir
    with pytest.raises(InputError, match="arm/pos"):
        collect(run, tmp_path / "data", 1)
    assert not list(tmp_path.glob("data*"))


def test_runs_on_other_data_in_the_same_place_are_not_pooled(tmp_path):
    for seed in range(2):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        keys = {"buffer.dataset": write(tmp_path / "data", [{"actions": [seed]}]), "agent.losses": []}
        train({"env": BANDIT, "seed": seed, "train": {"steps": 2}}, keys, tmp_path / "runs" / str(seed))
    assert len(compare([tmp_path / "runs"]).groups) == 2


ALARM = """
import signal
import gymnasium as gym

class Alarm(gym.Wrapper):
    # It sends its own process SIGTERM in the third episode, if a handler is there to take it.
    episodes = 0

    def __init__(self, env, swallows):
        super().__init__(env)
        self.swallows = swallows

    def reset(self, **keywords):
        self.episodes += 1
        if self.episodes == 3 and callable(signal.getsignal(signal.SIGTERM)):
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                if not self.swallows:
                    raise
        return self.env.reset(**keywords)
"""


@pytest.mark.parametrize("swallows", [False, True])
def test_sigterm_ends_a_collection_like_ctrl_c_and_leaves_nothing(tmp_path, swallows):
    (tmp_path / "alarm.py").write_text(ALARM)
    wrapper = {"name": f"{tmp_path}/alarm.py:Alarm", "kwargs": {"swallows": swallows}}
    keys = {"train.steps": 1, "eval.episodes": 1, "eval.count": 1}
    run = train({"env": {"id": "CartPole-v1", "wrappers": [wrapper]}}, keys, tmp_path / "run").run_dir
    result = CliRunner().invoke(app, ["collect", str(run), str(tmp_path / "out"), "--episodes", "9"])
    assert result.exit_code == 130 and not list(tmp_path.glob("out*"))


LIMITED = """
import resource, sys
from rlrun.core.errors import WriteError
from rlrun.training import collect

collect(sys.argv[1], sys.argv[2] + "-first", 1)  # Imports and kernels write their caches now.
for limit in (3_000, 400_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        collect(sys.argv[1], sys.argv[2], 100)
    except WriteError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of files")
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, data):
    arguments = [sys.executable, "-c", LIMITED, data.parent / "run", out := tmp_path / "out"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert result.stdout.count(f"cannot write {out}: File too large. Free some") == 2 and not result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out-first"]
