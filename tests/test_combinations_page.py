"""The table under "What combines" in docs/agents.md says what really works."""

import re
from pathlib import Path

import pytest
from run_kit import StopAfter, assert_same_run

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import InputError, Interrupted
from rlrun.training import collect, resume, train
from rlrun.training.export.api import export_policy
from rlrun.training.plan import make_plan

ROOT = Path(__file__).parents[1]
GOALS = {"id": f"{ROOT}/examples/goals/bit_flip.py:BitFlip", "kwargs": {"bits": 3}}
SWITCHES = {"id": f"{ROOT}/tests/choice_tasks.py:Switches"}
ATARI = {"kind": "atari", "id": "Pong", "size": 8, "max_frames": 100}
TASKS = {
    "Atari": ATARI,
    "Game": {"kind": "game", "id": f"{ROOT}/examples/own_game/boxes.py:Boxes"},
    "Connect Four": {"kind": "connect4"},
    "Minimax": {"kind": "connect4"},
    "Team": {"kind": "team", "id": f"{ROOT}/examples/team/carry.py:Carry"},
}
SMALL = ["train.threads=1", "train.steps=5000", "agent.network.kind=mlp", "agent.network.hidden=[4]"]
SHAPE_THE_POLICY = ("agent.actions=", "agent.memory.", "agent.head.", "agent.kind=")
"""An export takes seconds, and sees no other part's key."""

KEYS = {
    "Memory": "agent.memory.kind=gru",
    "Hindsight": "buffer.hindsight=0.8",
    "Demonstrations": "buffer.dataset=DATA",
    "Offline": "buffer.dataset=DATA train.offline=true",
    "Rollouts": "buffer.kind=rollout",
    "Elite replay": "buffer.kind=elite",
    "No replacement": "buffer.replacement=false",
    "Annealed n": "buffer.n_step.start=3 buffer.n_step.end=1",
    "C51": "agent.head.kind=c51",
    "IQN": "agent.head.kind=iqn",
    "Munchausen": "agent.backup.kind=soft",
    "Double DQN": "agent.double=true",
    "AdamW": "agent.optimizer.kind=adamw",
    "Factored actions": "agent.actions=factored",
    "Workers": "env.workers=1",
    "Minimax": "agent.kind=minimax",
    "No mixer": "agent.mixer.kind=none",
    "QMIX": "agent.mixer.kind=qmix",
}
COLUMNS = ["Gymnasium", *TASKS, "Memory", "Hindsight", "Offline", "Rollouts", "Compiled"]
TERMS = {
    "memory": "agent.memory",
    "hindsight": "buffer.hindsight",
    "recorded episodes": "buffer.dataset",
    "rollouts": "=rollout",
    "replay's settings": "=elite|replacement|n_step",
    "elite replay": "=elite",
    "sampling without replacement": "replacement=false",
    "an n-step schedule": "n_step.start",
    "distributional heads": "=c51|=iqn|=hl_gauss",
    "c51": "=c51",
    "iqn": "=iqn",
    "hl-gauss": "=hl_gauss",
    "munchausen": "=soft",
    "double dqn": "double=true",
    "factored actions": "=factored",
    "workers": "env.workers",
    "minimax": "=minimax",
    "mixers": "^team(?!.*mixer.kind=none)",
    "qmix": "=qmix",
    "the compiled learner": "=compiled",
    "atari": "^atari",
    "teams": "^team",
    "games": "^game|^connect4",
    "self-play": "^game|^connect4",
}
"""The table's words, as patterns in a run's kind of environment followed by its overrides."""

TABLE = (ROOT / "docs" / "agents.md").read_text("utf-8").partition("## What combines")[2].lower()
REFUSED = [("=minimax", "^(?!connect4)"), ("agent.mixer", "^(?!team)")] + [
    (TERMS[part], TERMS[other])
    for part, others in re.findall(r"^\| (.*) \| (.*) \|$", TABLE, re.MULTILINE)[1:]
    for other in others.split(", ")
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, env in (("Atari", ATARI), ("factored", SWITCHES), ("other", GOALS)):
        run = train(
            {"env": env}, [*SMALL, "train.steps=1", "eval.episodes=1"], folder / f"{name}-run"
        ).run_dir
        collect(run, folder / name, 1)
    return folder


def combination(keys, column, data):
    """A column that is no kind of environment is tried on a Gymnasium task, or where its part works."""
    gymnasium = SWITCHES if "factored" in keys else GOALS
    own = TASKS["Minimax"] if "minimax" in keys else TASKS["Team"] if "mixer" in keys else gymnasium
    env = TASKS.get(column, gymnasium if column == "Gymnasium" else own)
    recorded = "Atari" if env is ATARI else "factored" if env is SWITCHES else "other"
    further = "agent.backend=compiled" if column == "Compiled" else KEYS.get(column, "")
    given = f"{keys} {further}".replace("DATA", str(data / recorded)).split()
    return {"env": env}, [*SMALL, *given]


def is_accepted(keys, column, data):
    task, given = combination(keys, column, data)
    try:
        config = load_sources(task, given)
        # Only the learner and a task's goals need the environment to be made.
        make_plan(config) if column == "Compiled" or "buffer.hindsight=0.8" in given else config.validate()
    except InputError:
        return False
    return len({each for each in given if each.startswith("buffer.kind=")}) < 2


def is_allowed(keys, column):
    task, given = combination(keys, column, Path())
    text = " ".join([task["env"].get("kind", "gym"), *given])
    return not any(re.search(one, text) and re.search(other, text) for one, other in REFUSED)


PAIRS = [(part, column) for part in KEYS for column in COLUMNS if part != column]


def test_the_listed_pairs_are_refused_and_all_others_accepted(data):
    cases = [(KEYS[part], column) for part, column in PAIRS]
    cases += [(f"agent.actions=factored agent.head.kind={head}", "Gymnasium") for head in ("c51", "hl_gauss")]
    assert [case for case in cases if is_accepted(*case, data) != is_allowed(*case)] == []


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("part", "column"), [pair for pair in PAIRS if is_allowed(KEYS[pair[0]], pair[1])])
def test_each_other_pair_trains_resumes_exactly_and_is_exported(tmp_path, data, part, column):
    task, given = combination(KEYS[part], column, data)
    given += [
        "env.count=2",
        "train.steps=48",
        "train.checkpoint_every=16",
        "train.batch_size=4",
        "eval.episodes=1",
    ]
    if "buffer.kind=rollout" in given:
        given += ["buffer.length=8", "train.warmup=16"]
    elif "train.offline=true" not in given:
        given += ["train.warmup=20", "train.every=4"]
    assert train(task, given, tmp_path / "whole").updates > 0
    with pytest.raises(Interrupted):
        train(task, given, tmp_path / "cut", stop=StopAfter(18))
    resume(tmp_path / "cut")
    assert_same_run(tmp_path / "cut", tmp_path / "whole")
    if KEYS[part].startswith(SHAPE_THE_POLICY):
        export_policy(tmp_path / "cut", tmp_path / "policy.onnx")  # It checks the file against the policy.


def test_the_parts_without_exceptions_are_accepted_in_every_column(data):
    parts = "agent.dueling=true agent.noisy=true agent.head.kind=hl_gauss agent.resets.every=100"
    for column in COLUMNS:
        replay = "" if column == "Rollouts" else "buffer.kind=prioritized buffer.n_step=4"
        replay += " agent.mixer.kind=none" * (column == "Team")  # A mixer takes no HL-Gauss.
        for exploration in ("ez_greedy", "boltzmann"):
            assert is_accepted(f"{parts} {replay} agent.exploration.kind={exploration}", column, data), column
