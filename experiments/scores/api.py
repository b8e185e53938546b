"""`save_scores` evaluates every run below some folders, in parallel, and keeps each result in its run."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from ...core.config.loader import Overrides, override_layers
from ...core.errors import DamagedFileError, InputError, RlrunError
from ...core.system.executors import LocalExecutor, OnNews
from ...core.system.workers import ShouldStop, Worker, WorkerDied, WorkerPool, close_workers
from ...core.types import Metrics, State
from ...core.usercode.trust import is_given
from ...core.wording import counted
from ...engine.storage.policy_file import check_checkpoint, check_episodes, policy_path
from ...engine.storage.status import config_and_seed, read_record
from ..analysis.find_runs import find_runs
from ..analysis.metrics import CUTS
from ..sweeps.grid import as_text
from ..sweeps.plan import check_jobs, jobs_that_fit
from .saved import SavedScore, check_name, read_saved, write_saved
from .worker_main import Request

log = logging.getLogger(__name__)

_MAIN = f"{__package__}.worker_main"


@dataclass(frozen=True)
class RunScore:
    run_dir: Path
    step: int | None = None
    """The step of the policy that was scored. It and the scores are None for a run with an `error`."""
    mean_return: float | None = None
    metrics: Metrics | None = None
    error: str | None = None
    traceback: str | None = None
    """Where the error arose, if that was in the user's code or was not foreseen."""


def save_scores(
    folders: str | Path | Sequence[str | Path],
    name: str,
    overrides: Overrides = (),
    *,
    checkpoint: str = "best",
    episodes: int | None = None,
    seed: int = 0,
    opponent: str | None = None,
    opening: int | None = None,
    depth: int = 0,
    nodes: int = 0,
    jobs: int | None = None,
    use_edits: bool = False,
    trust: bool = False,
    force: bool = False,
) -> list[RunScore]:
    """Evaluate each run in and below the folders, `jobs` at a time, and keep its result under `name`.

    A result that was made in another way is replaced only with `force`. A run that fails has an `error`.
    """
    check_checkpoint(checkpoint)
    check_jobs(jobs)
    check_name(name)
    override_layers(overrides)  # This refuses a malformed override before any worker starts.
    if episodes is not None:
        check_episodes(episodes)
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={as_text(key, value)}" for key, value in overrides.items()]
    request = Request(
        [*overrides], checkpoint, episodes, int(seed), opponent, opening, depth, nodes, use_edits
    )
    runs = _runs_with_a_policy([folders] if isinstance(folders, str | Path) else folders, checkpoint)
    if not force:
        _refuse_to_replace(runs, name, request)
    at_once = min(jobs or jobs_that_fit(["auto"], 0), len(runs))
    log.info("Scoring %s, %s at a time.", counted(len(runs), "run"), at_once)
    answers = _score_all(runs, name, {"request": asdict(request), "trust": trust or is_given()}, at_once)
    if all(answer.get("is_refusal") for answer in answers.values()):  # The command is at fault, and no run.
        raise InputError(answers[runs[0]]["error"])
    return [_result(run, answers[run]) for run in runs]


def _runs_with_a_policy(folders: Sequence[str | Path], checkpoint: str) -> list[Path]:
    """Return the runs to score. A finished one that has lost its policy is among them, so that it fails."""
    found, runs = find_runs(map(Path, folders), log.warning), []
    if found.empty or not found.runs:
        where = (found.empty or folders or ["the list of folders"])[0]
        raise InputError(f"{where} holds no runs. Give folders that `rl train` or `rl sweep` made.")
    for run in found.runs:
        with suppress(InputError):
            if not policy_path(run, checkpoint).exists() and read_record(run)["status"] != "finished":
                log.warning("Skipped %s, which has no %s policy yet.", run, checkpoint)
                continue
        runs.append(run)
    if not runs:
        raise InputError(f"no run has a {checkpoint} policy yet. `rl resume` continues a run or a sweep.")
    return runs


def _refuse_to_replace(runs: Sequence[Path], name: str, request: Request) -> None:
    for run in runs:
        with suppress(DamagedFileError):
            if (old := read_saved(run, name)) and sorted(old.arguments) != sorted(request.arguments):
                raise InputError(
                    f"{run} already keeps a score named {name}, which was made with "
                    f"{shlex.join(old.arguments) or 'no further arguments'}. "
                    "Give another name, or add --force (force=True in Python) to replace it."
                )


def _score_all(runs: Sequence[Path], name: str, order: State, at_once: int) -> dict[Path, State]:
    """Return each run's answer. A score is saved as it arrives, so an interruption keeps those so far."""
    answers, said = {}, set()

    def warn_once(news: State) -> None:
        if news["warning"] not in said:  # Every seed would repeat it.
            said.add(news["warning"])
            log.warning("%s", news["warning"])

    with closing(LocalExecutor(at_once)) as executor:
        futures = {executor.submit(partial(_ask, order | {"run": str(run)}), warn_once): run for run in runs}
        for future in as_completed(futures):
            run, answer = futures[future], future.result()
            if "score" in answer:
                try:
                    write_saved(run, name, saved := SavedScore(**answer["score"]))
                    log.info("%s: %s.", run, _means(saved))
                except RlrunError as error:
                    answer = {"error": str(error)}
            answers[run] = answer
    return answers


def _means(saved: SavedScore) -> str:
    """Spell a score's mean return, and the mean of its `eval.metric`, by which `rl compare` will rank it."""
    tags = dict.fromkeys(["eval/return", config_and_seed(saved.setup)[0].eval.tag])
    found = {
        tag.removeprefix("eval/"): value for tag in tags if (value := saved.metrics.get(tag)) is not None
    }
    cut = int(saved.metrics.get(CUTS, 0))
    means = ", ".join(f"mean {name} {value:.6g}" for name, value in found.items())
    return f"{means}, with {counted(cut, 'episode')} cut short" if cut else means


def _result(run: Path, answer: State) -> RunScore:
    if "score" not in answer:
        return RunScore(run, error=answer["error"], traceback=answer.get("traceback"))
    saved = SavedScore(**answer["score"])
    return RunScore(run, saved.step, saved.metrics["eval/return"], saved.metrics)


def _ask(order: State, pool: WorkerPool, on_news: OnNews, should_stop: ShouldStop) -> State:
    """Have a worker score one run, and return its answer."""
    try:
        worker = pool.take(_MAIN) or Worker(_MAIN, {"VECLIB_MAXIMUM_THREADS": "1"})
    except OSError as error:
        return {"error": f"cannot start a process: {error.strerror}."}
    with ExitStack() as retiring:
        retiring.callback(close_workers, [worker])  # A failure may have left it unusable.
        worker.send(order)
        try:
            while "warning" in (answer := worker.receive(should_stop=should_stop)[0]):
                on_news(answer)
        except WorkerDied as death:
            return {"error": f"its process {death}."}
        if "score" in answer or answer["is_refusal"]:
            retiring.pop_all()
            pool.put(worker, _MAIN)
        return answer
