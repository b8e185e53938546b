"""The table of docs/combinations.md says what planning really accepts."""

from pathlib import Path

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import InputError
from rlrun.training import collect, train
from rlrun.training.plan import make_plan

ROOT = Path(__file__).parents[1]
GOALS = {"id": f"{ROOT}/examples/goals/bit_flip.py:BitFlip", "kwargs": {"bits": 3}}
ATARI = {"kind": "atari", "id": "Pong", "size": 8, "max_frames": 100}
TASKS = {
    "Atari": ATARI,
    "Game": {"kind": "game", "id": f"{ROOT}/examples/own_game/boxes.py:Boxes"},
    "Connect Four": {"kind": "connect4"},
    "Minimax": {"kind": "connect4"},
}
SMALL = ["train.threads=1", "train.steps=5000", "agent.network.kind=mlp", "agent.network.hidden=[4]"]


def record_data(folder):
    for name, env in (("Atari", ATARI), ("other", GOALS)):
        run = train(
            {"env": env}, [*SMALL, "train.steps=1", "eval.episodes=1"], folder / f"{name}-run"
        ).run_dir
        collect(run, folder / name, 1)
    return folder


def works(keys, column, keys_by_part, data):
    """A column that is no kind of environment is tried on a Gymnasium task, or where minimax works."""
    env = TASKS.get(column, TASKS["Minimax"] if "minimax" in keys and column != "Gymnasium" else GOALS)
    further = "agent.backend=compiled" if column == "Compiled" else keys_by_part.get(column, "")
    given = f"{keys} {further}".replace("DATA", str(data / ("Atari" if env is ATARI else "other"))).split()
    kinds = {each for each in given if each.startswith("buffer.kind=")}
    try:
        config = load_sources({"env": env}, [*SMALL, *given])
        # Only the learner and a task's goals need the environment to be made.
        make_plan(config) if column == "Compiled" or "buffer.hindsight=0.8" in given else config.validate()
    except InputError:
        return False
    return len(kinds) < 2


def test_each_cell_is_true(tmp_path):
    lines = (ROOT / "docs" / "combinations.md").read_text("utf-8").splitlines()
    header, _, *rows = (
        [cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"
    )
    keys_by_part, data = {part: keys for part, keys, *_ in rows}, record_data(tmp_path)
    wrong = [
        (part, column)
        for part, keys, *cells in rows
        for column, cell in zip(header[2:], cells, strict=True)
        if cell and works(keys, column, keys_by_part, data) != (cell == "yes")
    ]
    assert len(rows) > 10 and wrong == []


def test_the_parts_without_a_row_work_in_every_column(tmp_path):
    columns = {
        "Memory": "agent.memory.kind=gru",
        "Hindsight": "buffer.hindsight=0.8",
        "Minimax": "agent.kind=minimax",
    }
    columns |= {"Offline": "buffer.dataset=DATA train.offline=true", "Rollouts": "buffer.kind=rollout"}
    parts = "agent.dueling=true agent.noisy=true agent.head.kind=hl_gauss agent.resets.every=100"
    for column in {*TASKS, *columns, "Gymnasium", "Compiled"}:
        replay = "" if column == "Rollouts" else "buffer.kind=prioritized buffer.n_step=4"
        for exploration in ("ez_greedy", "boltzmann"):
            assert works(
                f"{parts} {replay} agent.exploration.kind={exploration}", column, columns, tmp_path
            ), column
