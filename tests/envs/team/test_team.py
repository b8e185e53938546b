"""Teams as users train them: values that are worked out by hand, policies, resuming and refusals."""

import csv
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import team_tasks
from run_kit import CrashAfter, assert_same_run, kill_after_checkpoint

from rlrun.core.errors import ConfigError, InputError, RunError
from rlrun.training import check, evaluate, export_policy, load_policy, resume, train

TASKS = Path(team_tasks.__file__)
EXAMPLE = Path(__file__).parents[3] / "examples" / "team"
OWN_MIXER = f"{EXAMPLE}/mixer.py:WeightedMean"
QUICK = {
    "env.count": 4,
    "buffer.kind": "uniform",
    "agent.network.hidden": [32],
    "agent.lr": {"start": 1e-2, "end": 1e-4},
    "agent.target.every": 50,
    "train.steps": 2_000,
    "train.warmup": 100,
    "train.batch_size": 32,
    "train.every": 4,
    "train.checkpoint_every": 10**6,
    "train.threads": 1,
    "eval.every": 10**6,
    "eval.episodes": 2,
}
TINY = QUICK | {"train.steps": 120, "train.warmup": 20, "train.checkpoint_every": 40, "eval.every": 50}


def config(task, mixer="sum", **kwargs):
    env = {"kind": "team", "id": f"{TASKS}:{task}", "kwargs": kwargs}
    return {"env": env, "agent": {"mixer": {"kind": mixer}}}


def trained(tmp_path, given, **keys):
    overrides = QUICK | {key.replace("__", "."): value for key, value in keys.items()}
    return load_policy(train(given, overrides, tmp_path / "run").run_dir, "last")


def play(policy, task, seed=0):
    """Return the team's return when each agent acts by itself."""
    (observations, _), total = task.reset(seed=seed), 0.0
    policy.reset()
    while task.agents:
        actions = {agent: policy.act(observations[agent], agent=agent) for agent in task.agents}
        observations, rewards, *_ = task.step(actions)
        total += np.mean([*rewards.values()])
    return total


@pytest.mark.parametrize(("mixer", "score"), [("sum", 7), ("qmix", 8)])
def test_in_the_two_step_game_the_sum_settles_for_7_and_qmix_finds_8(tmp_path, mixer, score):
    keys = {"agent__epsilon": 1, "agent__gamma": 0.99, "buffer__n_step": 1, "train__steps": 4_000}
    policy = trained(tmp_path, config("TwoStep", mixer), **keys)
    assert policy.evaluate(2).mean_return == play(policy, team_tasks.TwoStep()) == score
    if mixer == "sum":  # The least-squares fit of a sum to [[0, 1], [1, 8]] is row + column - whole mean.
        a, b = (policy.q_values(2, agent=agent) for agent in "ab")
        assert (a[:, None] + b) / 2 == pytest.approx(np.array([[-1.5, 2.5], [2.5, 6.5]]), abs=0.35)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("n_step", [1, 3])
def test_a_team_goes_on_after_an_agent_has_left(tmp_path, n_step):
    policy = trained(tmp_path, config("Leavers"), agent__gamma=0.5, buffer__n_step=n_step)
    (episode,) = policy.evaluate(1).episodes
    assert (episode.score, episode.length) == (2 + 2.5 + 3, 3)
    assert episode.predicted == pytest.approx(2 + 2.5 / 2 + 3 / 4, abs=0.05)
    assert policy.q_values(2, agent="c") / 3 == pytest.approx([3, 3], abs=0.05)  # The others count as 0.


@pytest.mark.sampled(1)
@pytest.mark.parametrize("keys", [{}, {"env__max_steps": 2}])
def test_a_time_limit_is_not_the_teams_end(tmp_path, keys):
    policy = trained(tmp_path, config("Endless"), agent__gamma=0.5, **keys)
    assert policy.evaluate(1).episodes[0].predicted == pytest.approx(2 / (1 - 0.5), abs=0.05)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("given", "keys", "values"),
    [
        (config("Leavers", "none"), {}, {"a": 1, "c": 3 + 3 / 2 + 3 / 4}),
        (config("Endless", "none", limits=[5, 2]), {}, {"a": 2, "b": 6}),
        (config("Endless", "none"), {"env__shared_reward": True}, {"a": 4, "b": 4}),
    ],
)
def test_without_a_mixer_each_agent_has_its_own_rewards_and_its_own_end(tmp_path, given, keys, values):
    policy = trained(tmp_path, given, agent__gamma=0.5, **keys)
    assert {agent: policy.q_values(0, agent=agent).max() for agent in values} == pytest.approx(
        values, abs=0.06
    )


@pytest.mark.slow
@pytest.mark.parametrize("mixer", ["none", "sum"])
def test_an_agent_may_join_late_unless_it_has_a_history(tmp_path, mixer):
    policy = trained(tmp_path, config("Latecomer", mixer), train__steps=800)
    assert policy.evaluate(1).mean_return == 1
    with pytest.raises(ConfigError, match="'b' joins in the middle"):
        train(config("Latecomer", mixer), QUICK | {"env.history": 2}, tmp_path / "history")


def test_a_team_starts_only_from_a_policy_with_its_agents_in_its_order(tmp_path):
    keys = TINY | {"agent.init_from": train(config("TwoStep"), TINY, tmp_path / "run").run_dir}
    check(config("TwoStep", "qmix"), keys)
    with pytest.raises(ConfigError, match="other agents"):
        check(config("Swapped"), keys)


@pytest.fixture(scope="module")
def unlike(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("unlike"), config("Unlike"), agent__gamma=0)


def test_agents_with_different_spaces_each_act_in_their_own(unlike):
    assert unlike.agents == ["guide", "driver", "crane"]
    assert (
        unlike.evaluate(5).returns
        == [3] * 5
        == [play(unlike, team_tasks.Unlike(), seed) for seed in range(5)]
    )
    observations, _ = team_tasks.Unlike().reset(seed=0)
    assert list(unlike.act(observations)) == unlike.agents
    assert unlike.act(observations["guide"], [1, 0, 0, 0], agent="guide") == -1
    assert unlike.q_values(np.float32([[999.5], [1000.5]]), agent="driver").argmax(1).tolist() == [0, 2]
    with pytest.raises(ValueError, match="agent='guide'"):
        unlike.act(observations["driver"])
    with pytest.raises(ValueError, match="no agent 'drive'"):
        unlike.act(observations["driver"], agent="drive")


def test_a_trace_has_a_row_for_each_move_of_each_agent(unlike, tmp_path):
    unlike.trace(tmp_path / "steps.csv", 2)
    rows = list(csv.DictReader((tmp_path / "steps.csv").read_text().splitlines()))
    guide, driver, crane = rows[:3]
    assert len(rows) == 2 * 3 * 3 and [row["agent"] for row in rows[:3]] == unlike.agents
    assert guide["action"] == guide["observation_sign"] and driver["observation_sign"] == ""
    assert (
        driver["action"] == f"[{4 * (float(driver['observation_0']) - 1000)}]" and crane["action"] == "[1 2]"
    )


@pytest.mark.slow
def test_the_exported_model_needs_only_an_agents_own_observation(unlike, tmp_path):
    done = export_policy(unlike.path, tmp_path / "team.onnx")
    session = onnxruntime.InferenceSession(done.path)
    driver = json.loads(session.get_modelmeta().custom_metadata_map["rlrun"])["agents"][1]
    assert driver == {"name": "driver", "inputs": ["observation.driver"], "actions": [[-2], [0], [2]]}
    others = {"observation.guide.sign": np.int64([2]), "observation.crane": np.float32([[9, 9]])}
    (values,) = session.run(
        None, others | {"observation.driver": np.float32([[999.5]]), "agent": np.int64([1])}
    )
    assert values[0, :3] == pytest.approx(unlike.q_values(np.float32([999.5]), agent="driver"), abs=1e-4)
    assert values[0, 3:].max() < values[0, :3].min()


@pytest.mark.slow
def test_a_gymnasium_task_with_a_tuple_of_agents(tmp_path):
    policy = trained(tmp_path, config("Pair", "qmix"), env__info=["returns.1"])
    evaluation = policy.evaluate(5)
    assert (evaluation.mean_return, evaluation.success_rate) == (3, 1)
    assert evaluation.metrics()["eval/returns.1"] == 2 and "eval/predicted_return" not in evaluation.metrics()
    assert policy.act((1, 0)) == (1, 0) and policy.act(1, [1, 0, 0], agent=0) == 0


@pytest.mark.slow
@pytest.mark.parametrize("mixer", ["sum", "none", "qmix"])
def test_each_agent_has_a_memory_of_its_own(tmp_path, mixer):
    keys = {"agent__memory": {"size": 8}, "train__steps": 1_600, "train__every": 8, "train__batch_size": 16}
    policy = trained(tmp_path, config("Recall", mixer), **keys)
    assert policy.evaluate(12).mean_return == 1
    assert [play(policy, team_tasks.Recall(), seed) for seed in range(8)] == [1] * 8


ROLLOUTS = {"buffer.kind": "rollout", "buffer.length": 4, "train.every": 1}
VARIANTS = {
    "qmix": (config("Pair", "qmix"), {"buffer.kind": "prioritized", "env.history": 2}),
    "none": (config("Leavers", "none"), {"agent.head.kind": "c51", "buffer.capacity": 50}),
    "sum": (config("Unlike"), {"agent.dueling": True, "agent.noisy": True, "agent.backup.kind": "soft"}),
    "torch": (config("TwoStep", "qmix"), {"agent.backend": "torch", "agent.resets.every": 50}),
    "own mixer": (config("Leavers", OWN_MIXER), {"agent.exploration.kind": "ez_greedy"}),
    "memory": (config("Unlike", "qmix"), {"agent.memory": {"size": 4, "length": 2, "refresh": 1}}),
    "memory alone": (config("Leavers", "none"), {"agent.memory": {"size": 4, "length": 2, "refresh": 1}}),
    "rollouts": (config("Leavers"), ROLLOUTS),
    "rollouts alone": (
        config("Latecomer", "none"),
        ROLLOUTS,
    ),
    "pictures": (
        config("Pictures"),
        {"agent.network.kind": "conv", "env.history": 2},
    ),
    "workers": (config("Unlike", "qmix"), {"env.workers": 2, "train.overlap": True}),
    "further loss": (config("Pair"), {"agent.losses": ["cql"]}),
}


def variant(name):
    given, keys = VARIANTS[name]
    fixed = ["agent.target.every"] if "rollouts" in name else []
    return given, {key: value for key, value in (TINY | keys).items() if key not in fixed}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", VARIANTS)
def test_a_run_resumes_exactly(tmp_path, diagnosed, name):
    assert train(*variant(name), tmp_path / "whole").updates > 0
    with pytest.raises(KeyboardInterrupt):
        train(*variant(name), tmp_path / "cut", stop=CrashAfter(28))
    resume(tmp_path / "cut")
    assert_same_run(tmp_path / "cut", tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qmix", "none", "memory", "pictures"])
def test_a_run_is_exported_and_filmed(tmp_path, name):
    run = train(*variant(name), tmp_path / "run").run_dir
    assert (
        "agent" in export_policy(run, tmp_path / "team.onnx").inputs
    )  # It checks the file against the policy.
    if name != "qmix":
        load_policy(run).record(tmp_path / "episode.gif")


@pytest.mark.slow
def test_a_killed_run_resumes_exactly(tmp_path):
    keys = ["train.steps=2400", "train.warmup=200", "train.checkpoint_every=800", "eval.episodes=2"]
    train(EXAMPLE / "config.yaml", keys, tmp_path / "whole")
    kill_after_checkpoint(tmp_path / "killed", 800, EXAMPLE / "config.yaml", *keys)
    resume(tmp_path / "killed")
    assert_same_run(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.slow
def test_a_class_can_be_handed_over_and_evaluated_under_other_keys(tmp_path):
    run = train({"env": {"kind": "team"}}, TINY, tmp_path / "run", env=team_tasks.Endless).run_dir
    assert evaluate(run, episodes=1, env=team_tasks.Endless, overrides=["env.max_steps=2"]).mean_return == 4
    with pytest.raises(InputError, match=r"not the environment that the run was trained on|has changed"):
        evaluate(run, episodes=1, env=team_tasks.Leavers)


@pytest.mark.parametrize(
    ("rule", "agents"), [("pennies", 2), ("one_winner", 4), ("catch", 2), ("distance", 2)]
)
@pytest.mark.sampled(2)
def test_opponents_are_refused_under_a_mixer(rule, agents):
    with pytest.raises(ConfigError, match=r"'a' and 'b'.* are opponents.*agent\.mixer\.kind=none"):
        check(config("Paid", "qmix", rule=rule, agents=agents))


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("rule", "agents", "keys"),
    [
        ("independent", 8, []),
        ("gift", 2, []),
        ("in_turn", 2, []),
        ("goal_and_cost", 2, []),
        ("pennies", 2, ["agent.mixer.kind=none"]),
        ("catch", 2, ["env.shared_reward=true"]),
    ],
)
def test_rewards_that_only_differ_are_taken(rule, agents, keys):
    assert check(config("Paid", rule=rule, agents=agents), keys).survey.mean_length == 5


def test_opponents_whom_random_play_has_missed_stop_the_run(tmp_path):
    with pytest.raises(RunError, match="always add up to 0"):
        train(config("Paid", rule="rare"), QUICK, tmp_path / "run")


@pytest.mark.parametrize(
    ("env", "keys", "message"),
    [
        ({"id": f"{TASKS}:TwoStep"}, [], "set env.kind: team"),
        ({"id": f"{TASKS}:Pair"}, ["env.masks=false"], "set env.kind: team"),
        ({"kind": "game", "id": f"{TASKS}:TwoStep"}, [], "set env.kind: team"),
        ({"id": "CartPole-v1"}, ["agent.mixer.kind=sum"], "needs env.kind: team"),
        ({"kind": "team", "id": "CartPole-v1"}, [], "is no team.*env.kind: gym"),
        ({"kind": "team", "id": "pettingzoo.classic.tictactoe_v3:env"}, [], "env.kind: game"),
        (config("TwoStep")["env"], ["agent.head.kind=c51"], "one number from each agent"),
        (config("TwoStep")["env"], ["agent.mixer.kind=qmix", "buffer.kind=rollout"], "Use sum or none"),
        (config("Pictures")["env"], ["agent.mixer.kind=qmix"], "must be a vector"),
        (config("Unlike")["env"], ["env.bins=4096", "eval.env.bins=2"], "bins"),
    ],
)
def test_a_task_or_a_part_of_the_wrong_sort_is_refused(env, keys, message):
    with pytest.raises(ConfigError, match=message):
        check({"env": env}, keys)


@pytest.mark.parametrize(
    ("result", "message"), [("values[:, 0] - values[:, 1]", "does not rise"), ("values", r"gave \(64, 2\)")]
)
def test_a_mixer_that_is_not_monotonic_or_gives_no_single_value_is_refused(tmp_path, result, message):
    lines = [
        "import torch",
        "class Mixer(torch.nn.Identity):",
        f" def forward(self, values, states): return {result}",
    ]
    (tmp_path / "mixer.py").write_text("\n".join(lines))
    with pytest.raises(ConfigError, match=message):
        check(config("TwoStep", f"{tmp_path}/mixer.py:Mixer"))


@pytest.mark.slow
def test_the_default_mixer_is_qmix_where_that_can_work():
    def mixer(task, *keys):
        return check({"env": config(task)["env"]}, keys).config["agent"]["mixer"]["kind"]

    assert [mixer("TwoStep"), mixer("TwoStep", "buffer.kind=rollout"), mixer("Pictures")] == [
        "qmix",
        "sum",
        "sum",
    ]


@pytest.mark.slow
def test_foraging_has_a_time_limit_and_episodes_that_follow_from_their_seeds():
    pytest.importorskip("lbforaging")
    survey = check({"env": {"kind": "team", "id": "Foraging-8x8-2p-2f-coop-v3"}}).survey
    assert survey.repeats and survey.mean_length == 50 and survey.terminates_at is None
