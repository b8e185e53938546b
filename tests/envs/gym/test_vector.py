"""Runs on Gymnasium's vector environments."""

from contextlib import closing
from pathlib import Path
from runpy import run_path

import gymnasium as gym
import numpy as np
import pytest
from run_kit import StopAfter, assert_same_run, logged_points, record

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import ConfigError, Interrupted
from rlrun.core.spaces.observations import ObservationCodec
from rlrun.core.usercode.code import UserCode
from rlrun.envs.gym.make import make_base
from rlrun.envs.gym.section import GymEnv
from rlrun.envs.gym.vector import resumable
from rlrun.training import check, evaluate, load_policy, resume, train

TASKS = Path(__file__).parent / "vector_tasks.py"
END, LEGAL, REWARDS, SUCCESSORS = map(run_path(str(TASKS)).get, ["END", "LEGAL", "REWARDS", "SUCCESSORS"])
MODES = ["NextStep", "SameStep", "Disabled"]
GAMMA = 0.7
SHORT = ["train.steps=400", "train.warmup=50", "train.every=10", "train.log_every=90", "eval.every=150"]
ROLLOUTS = ["buffer.kind=rollout", "buffer.length=4", "buffer.lambda=0"]
slow = pytest.mark.slow


def config(name="Mdp", count=6, **kwargs):
    return {
        "env": {"id": f"{TASKS}:{name}", "count": count, "kwargs": kwargs},
        "agent": {"network": {"hidden": [8]}, "gamma": GAMMA},
        "train": {"batch_size": 8, "threads": 1},
        "eval": {"episodes": 5, "count": 3},
    }


def exact_values(legal):
    values = np.zeros(4)
    for _ in range(200):
        q = REWARDS + GAMMA * values[SUCCESSORS]
        values[:END] = q.max(1, where=legal, initial=-np.inf)
    return q


@pytest.mark.parametrize(
    ("mode", "masked", "overrides"),
    [
        *((mode, True, ["train.every=8"]) for mode in MODES),
        *(pytest.param(mode, False, ["train.every=8"], marks=slow) for mode in MODES),
        ("NextStep", True, ROLLOUTS),
        pytest.param("SameStep", True, ROLLOUTS, marks=slow),
        pytest.param("Disabled", False, ROLLOUTS, marks=slow),
        pytest.param("NextStep", True, ["train.every=8", "buffer.kind=elite"], marks=slow),
    ],
)
def test_a_batched_mdp_reaches_its_exact_values(tmp_path, mode, masked, overrides):
    """Most episodes meet the time limit. Any wrong last observation, or a dummy step, shifts the values."""
    keys = ["agent.network.hidden=[]", "agent.epsilon=1", "agent.lr.start=0.05", "agent.lr.end=0"]
    keys += ["train.steps=12000", "train.batch_size=32", "eval.every=null", "train.log_episodes=false"]
    keys += [] if overrides is ROLLOUTS else ["agent.target.every=200", "buffer.n_step=1"]
    keys += ["buffer.epochs=4"] if overrides is ROLLOUTS else []
    run = train(config(count=32, mode=mode, masked=masked), [*keys, *overrides], tmp_path / "run").run_dir
    policy, legal = load_policy(run, "last"), LEGAL[:END] | (not masked)
    found = np.array([policy.q_values(state) for state in range(END)])
    np.testing.assert_allclose(found[legal], exact_values(legal)[legal], atol=0.01)


@pytest.mark.parametrize("mode", MODES)
def test_only_real_steps_are_counted_and_each_episode_has_its_info(tmp_path, mode):
    result = train(config(mode=mode), [*SHORT, "env.info=time"], tmp_path / "run")
    points = logged_points(result.run_dir)
    steps, lengths = zip(
        *[(step, value) for tag, step, value in points if tag == "episode/length"], strict=True
    )
    assert list(steps) == sorted(set(steps)) and steps[-1] <= result.steps
    assert 0 <= result.steps - sum(lengths) <= 6 * 2  # The rest lies in the running episodes.
    assert [value for tag, _, value in points if tag == "episode/time"] == list(lengths)
    successes = [value for tag, _, value in points if tag == "episode/success_rate"]
    assert all(success for success, length in zip(successes, lengths, strict=True) if length < 3)
    assert 0 in successes


def stop_and_resume(task, overrides, out):
    with pytest.raises(Interrupted) as stop:
        train(task, [*SHORT, *overrides], out, stop=StopAfter(45))
    assert 100 < stop.value.steps < 400
    return resume(out)


@pytest.mark.parametrize(
    ("task", "overrides"),
    [
        (config(masked=True), ["buffer.n_step=2", "env.history=2", "buffer.capacity=100"]),
        (config(mode="SameStep", masked=True), ["buffer.kind=prioritized"]),
        pytest.param(config("knobs", mode="Disabled"), [], marks=slow),
        pytest.param(config("knobs"), ["agent.exploration.kind=ez_greedy", "train.overlap=true"], marks=slow),
        pytest.param(config(masked=True), ["agent.memory.kind=gru", "agent.memory.length=2"], marks=slow),
        pytest.param(config(count=7), ["buffer.capacity=null", "agent.backend=torch"], marks=slow),
    ],
)
def test_a_run_resumes_exactly(tmp_path, task, overrides):
    train(task, [*SHORT, *overrides], tmp_path / "whole")
    stop_and_resume(task, overrides, tmp_path / "run")
    assert_same_run(tmp_path / "run", tmp_path / "whole")
    assert record(tmp_path / "run")["inexact_resumes"] == []


@pytest.mark.parametrize(
    ("task", "most_actions", "is_exact"),
    [
        (config("Saved"), 0, True),
        pytest.param(config("Saved", fault="forgetful"), 10**6, True, marks=slow),
        pytest.param(config("Saved", fault="forgetful"), 0, False, marks=slow),
        (config(fault="unseeded"), 10**6, False),
    ],
)
def test_a_run_says_whether_its_task_came_back(tmp_path, monkeypatch, task, most_actions, is_exact):
    monkeypatch.setattr(resumable, "MOST_ACTIONS", most_actions)
    result = stop_and_resume(task, ["buffer.n_step=1"], tmp_path / "run")
    assert len(record(result.run_dir)["inexact_resumes"]) == (not is_exact)
    assert [value for tag, _, value in logged_points(result.run_dir) if tag == "buffer/size"][
        -1
    ] == result.steps
    if is_exact:
        train(task, [*SHORT, "buffer.n_step=1"], tmp_path / "whole")
        assert_same_run(result.run_dir, tmp_path / "whole")


def test_evaluation_repeats_and_does_not_favour_short_episodes(tmp_path):
    run = train(config("Lottery"), ["train.steps=10"], tmp_path / "run").run_dir
    first, again, other = (
        evaluate(run, episodes=120, seed=seed, overrides=["eval.count=100"]) for seed in (0, 0, 1)
    )
    assert first.returns == again.returns != other.returns
    assert set(first.returns) == {1, 9}
    assert first.mean_return == pytest.approx(5, abs=1.1)  # The first 120 to end would all be short.


@pytest.mark.parametrize("mode", MODES)
def test_a_task_that_ignores_its_seed_is_scored_on_each_of_its_episodes(tmp_path, mode):
    run = train(config("days", mode=mode), ["train.steps=10"], tmp_path / "run").run_dir
    assert evaluate(run, episodes=4).returns == [0, 1, 2, 3]


@slow
@pytest.mark.parametrize(
    ("env", "reward"),
    [
        ({"id": "ALE/Asterix-v5", "vector": True}, 50),
        ({"id": "ale_py.vector_env:AtariVectorEnv", "kwargs": {"game": "asterix"}}, 50),
        ({"id": "ALE/Asterix-v5", "vector": True, "kwargs": {"reward_clipping": True}}, 1),
    ],
)
def test_an_atari_game_pays_its_own_rewards_unless_told_to_clip(env, reward):
    pytest.importorskip("ale_py")
    with closing(task := make_base(GymEnv(**env), UserCode())):
        task.reset(seed=0)
        assert next(filter(None, (task.step(0)[1] for _ in range(500)))) == reward


def test_a_registered_id_takes_its_vector_implementation(tmp_path):
    keys = {"env": {"id": "CartPole-v1", "vector": True, "count": 4, "max_steps": 7}}
    wrappers = "env.wrappers=[{name: ClipReward, kwargs: {max_reward: 0.5}, train_only: true}]"
    points = logged_points(train(keys, [*SHORT, wrappers], tmp_path / "run").run_dir)
    assert {value for tag, _, value in points if tag == "episode/return"} == {3.5}
    assert {value for tag, _, value in points if tag == "eval/return"} == {7}


def test_many_copies_lengthen_the_default_periods():
    few, many = (
        load_sources({"env": {"id": "CartPole-v1", "count": count}}, ["train.steps=1e7"]).validate()
        for count in (16, 256)
    )
    assert (few.eval.every, few.train.log_every, few.train.log_episodes) == (5_000, 1_000, True)
    assert (many.eval.every, many.train.log_every, many.train.log_episodes) == (128_000, 12_800, False)


def test_check_finds_a_vector_task_and_surveys_it():
    found = check(config("by_keywords"))
    assert found.config["env"]["vector"] and found.survey.repeats and found.survey.mean_length <= 3


@pytest.mark.parametrize(
    ("task", "overrides", "message"),
    [
        (config("fixed"), [], "Give it the parameter num_envs"),
        (config("Knobs"), ["env.vector=true"], "gives a single environment"),
        ({"env": {"id": "Acrobot-v1", "vector": True}}, [], "no vector implementation"),
        (config(), ["env.kwargs.num_envs=3"], "from env.count"),
        (config(), ["env.vector=true", "env.workers=1"], "steps its own copies"),
        (config(), ["buffer.hindsight=0.5"], "goals of a single task"),
        (config("Lottery"), ["env.max_steps=3"], "max_episode_steps"),
        (config(mode="SameStep", fault="no final"), [], "without info..final_obs"),
        (config(mode="SameStep", fault="overwritten"), [], "true last one is lost"),
        (config(mode="SameStep", fault="no final mask", masked=True), [], "lost the action mask"),
        (config(mode="SameStep", fault="undeclared"), [], "autoreset_mode"),
        (config("knobs", mode="SameStep"), [], "action_masks.. cannot give"),
        (config("cartpoles", mode="SameStep"), [f"env.wrappers=['{TASKS}:Halved']"], "change both"),
        (config(mode="Disabled", fault="resets all"), [], "resets all copies"),
        (config(fault="nan"), [], "the reward nan"),
        (config(fault="outside"), [], "outside 0..3"),
        (config(fault="no legal action", masked=True), [], "no legal action"),
        (config(fault="additive mask", masked=True), [], "the action mask holds -1"),
        (config("cartpoles"), ["env.wrappers=[NormalizeObservation]"], "normalize_observations"),
        (config("cartpoles"), ["env.wrappers=[NormalizeReward]"], "normalize_rewards"),
        (config("cartpoles", wrapper="NormalizeObservation"), [], "normalize_observations"),
        (config("cartpoles"), [f"env.wrappers=['{TASKS}:Centred']"], "Centred keeps running statistics"),
        (config("cartpoles"), ["env.wrappers=[gymnasium.wrappers:Autoreset]"], "VectorWrapper"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(tmp_path, task, overrides, message):
    with pytest.raises(ConfigError, match=message):
        train(task, ["train.steps=10", *overrides], tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("rescale", [False, True])
@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Box(-2, 5, (3,)),
        gym.spaces.Box(0, 1, ()),
        gym.spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 0], [-2, 0]]),
        gym.spaces.Tuple([gym.spaces.Discrete(3, start=-1), gym.spaces.MultiBinary(2), gym.spaces.Text(3)]),
        gym.spaces.Dict(view=gym.spaces.Box(0, 255, (36, 36, 3), np.uint8), speed=gym.spaces.Box(0, 9, (2,))),
    ],
)
def test_a_batch_is_encoded_as_its_observations_are(space, rescale):
    codec, batched = ObservationCodec.for_space(space, rescale, True), gym.vector.utils.batch_space(space, 5)
    batched.seed(0)
    batch = batched.sample()
    expected = np.array([codec.encode(each) for each in gym.vector.utils.iterate(batched, batch)])
    np.testing.assert_array_equal(codec.encode_batch(batch, 5), expected, strict=True)


@slow
def test_envpool_follows_the_seeds_and_resumes_exactly(tmp_path):
    pytest.importorskip("envpool")
    run = train(config("pool"), SHORT, tmp_path / "whole").run_dir
    with pytest.raises(Interrupted):
        train(config("pool"), SHORT, tmp_path / "run", stop=StopAfter(20))
    assert_same_run(resume(tmp_path / "run").run_dir, run)
    first, again, other = (evaluate(run, episodes=20, seed=seed).episodes for seed in (0, 0, 1))
    assert first == again != other
    with pytest.raises(ConfigError, match="Leave out its batch_size"):
        train(config("pool", batch_size=1), SHORT, tmp_path / "asynchronous")
