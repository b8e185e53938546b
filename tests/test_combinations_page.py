"""The table of docs/combinations.md says what really works."""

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
"""An export takes seconds, and sees no other row's key."""

HEADER, _, *ROWS = (
    [cell.strip(" `*") for cell in line.split("|")[1:-1]]
    for line in (ROOT / "docs" / "combinations.md").read_text("utf-8").splitlines()
    if line.startswith("|")
)
KEYS = {part: keys for part, keys, *_ in ROWS}
CELLS = {
    (part, column): cell
    for part, _, *cells in ROWS
    for column, cell in zip(HEADER[2:], cells, strict=True)
    if cell
}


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
    """A column that is no kind of environment is tried on a Gymnasium task, or where its row works."""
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


def test_each_yes_is_accepted_and_each_no_refused(data):
    wrong = [
        (part, column)
        for (part, column), cell in CELLS.items()
        if is_accepted(KEYS[part], column, data) != (cell == "yes")
    ]
    assert len(KEYS) > 10 and wrong == []


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("part", "column"), [place for place, cell in CELLS.items() if cell == "yes"])
def test_each_yes_trains_resumes_exactly_and_is_exported(tmp_path, data, part, column):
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


def test_the_parts_without_a_row_are_accepted_in_every_column(data):
    parts = "agent.dueling=true agent.noisy=true agent.head.kind=hl_gauss agent.resets.every=100"
    for column in HEADER[2:]:
        replay = "" if column == "Rollouts" else "buffer.kind=prioritized buffer.n_step=4"
        replay += " agent.mixer.kind=none" * (column == "Team")  # A mixer takes no HL-Gauss.
        for exploration in ("ez_greedy", "boltzmann"):
            assert is_accepted(f"{parts} {replay} agent.exploration.kind={exploration}", column, data), column
