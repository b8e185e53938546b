"""A trial's outcome is its own: it depends neither on where the trial runs, nor on pruning."""

import sys

import pytest
from run_kit import write_config
from search_kit import is_gone, search, table, write_search
from sweep_kit import wait_until

from rlrun.core.errors import InputError, RunError
from rlrun.training import evaluate, resume, train

WAYS = """match params["how"]:
        case "cancelled": raise __import__("asyncio").CancelledError
        case "base": raise BaseException("odd")
        case "exit": os._exit(3)
        case "odd reports": yield from (None, float("nan"), {"loss": 1})
    yield 1"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("prune", [False, True])
def test_with_one_trial_at_a_time_too_a_trial_fails_alone_and_a_report_fails_none(tmp_path, prune):
    errors = {"cancelled": "CancelledError", "base": "BaseException: odd", "odd reports": ""}
    errors |= {} if prune else {"exit": "its process exited with code 3"}
    run = search(
        tmp_path, WAYS, space={"how": {"choices": [*errors]}}, trials=len(errors), prune=prune
    ).run_dir
    assert {row["how"]: row["error"] for row in table(run)} == errors


@pytest.mark.slow
def test_a_tuned_config_scores_the_same_with_pruning(tmp_path):
    objective = {"config": {"extends": str(write_config(tmp_path)), "train": {"steps": 50}}}
    keys = {"objective": objective, "space": {"agent.gamma": {"choices": [0.9]}}, "trials": 1}
    assert search(tmp_path / "a", **keys).best_score == search(tmp_path / "b", prune=True, **keys).best_score


def test_an_objective_may_spawn_processes_and_what_it_detaches_ends_with_the_search(tmp_path):
    body = """import multiprocessing, subprocess
    CALLS.with_name("pid").write_text(str(subprocess.Popen(["sleep", "60"], start_new_session=True).pid))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(triple, [params["x"]]).get(60)

def triple(x):
    return 3 * x"""
    assert search(tmp_path, body, space={"x": {"choices": [2]}}, trials=1).best_score == 6
    if sys.platform == "linux":
        wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_data_that_a_trials_process_reads_is_kept_with_the_run(tmp_path):
    (tmp_path / "level1").write_text("4")
    run = search(
        tmp_path, "return float(Path(__file__).with_name(f'level{2 - 1}').read_text())", trials=1
    ).run_dir
    (tmp_path / "level1").write_text("9")
    assert evaluate(run).returns == [4]


@pytest.mark.slow
def test_the_timeout_holds_in_an_evaluation(tmp_path):
    objective = {"python": "objective.py:score", "timeout": 3}
    body = "return 1 if call == 1 else signal.pause()"
    with pytest.raises(RunError, match="timed out after 3 s"):
        evaluate(search(tmp_path, body, objective=objective, trials=1).run_dir)


def test_data_that_changes_under_a_search_ends_it_and_fails_no_trial(tmp_path):
    (data := tmp_path / "data").write_text("4")

    def edit(progress):
        if progress.trials == 1:
            data.write_text("9")

    config = write_search(tmp_path, "return float(CALLS.with_name('data').read_text())", trials=3)
    with pytest.raises(InputError, match="data has changed"):
        train(config, out=tmp_path / "run", on_progress=edit)
    assert [row["score"] for row in table(tmp_path / "run")] == ["4.0"]


def test_an_edited_script_of_a_command_needs_use_edits(tmp_path):
    (script := tmp_path / "program.sh").write_text("echo 4 | tee log.txt")
    objective = {"command": ["sh", "program.sh", "log.txt", "{x}", "{y}"]}
    run = search(tmp_path, objective=objective, trials=1).run_dir
    assert evaluate(run).returns == [4]
    script.write_text("echo 2")
    for use in (evaluate, lambda run: resume(run, ["env.trials=2"])):
        with pytest.raises(InputError, match=r"program\.sh has changed.*--use-edits"):
            use(run)
    assert resume(run, ["env.trials=2"], use_edits=True).best_score == 2
