"""The results of training, sweeps and evaluation, as JSON and as lines for people."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.wording import counted
from .terminal.output import Output, notify, shell_line

if TYPE_CHECKING:
    from ..experiments import RunScore, SweepResult
    from ..training import Accuracy, Evaluation, TrainResult
    from ..training.policies import AnyPolicy


def report_training(output: Output, result: "TrainResult") -> None:
    output.result(asdict(result), *result.describe())


def report_evaluation(
    output: Output,
    policy: "AnyPolicy",
    scores: "Evaluation",
    accuracy: "Accuracy | None",
    seed: int,
    video: Path | None,
    overrides: Sequence[str],
) -> None:
    names = ("mean_return", "standard_error", "returns", "lengths", "cut_episodes")
    data = {name: getattr(scores, name) for name in names}
    own_data, own_lines = policy.describe(scores)
    data |= scores.summary | {"policy": policy.path, "step": policy.step, "seed": seed} | own_data
    lines = [f"{policy.path}, from step {policy.step:,}, on {policy.config.env.id}", *own_lines]
    if overrides:
        data["overrides"] = list(overrides)
        lines[0] += f", with {shell_line(*overrides)}"
    if accuracy:
        data |= asdict(accuracy)
        lines.append(f"Accuracy {accuracy.accuracy:.4f} on {counted(accuracy.positions, 'position')}.")
        if len(accuracy.by_file) > 1:
            lines += [f"  {share:.4f}  {name}" for name, share in accuracy.by_file.items()]
    if video:
        data["video"] = video
        lines.append(f"The first episode is in {video}.")
    output.result(data, *lines)


def report_sweep(output: Output, result: "SweepResult", debug: bool) -> None:
    data, folder, count = asdict(result), result.run_dir, len(result.runs)
    for run in data["runs"]:
        del run["traceback"], run["in_user_code"]
    lines = [
        f"Finished {count - len(result.failed):,} of {counted(count, 'run')}: {result.steps:,} "
        f"steps and {result.updates:,} updates, in {result.train_seconds:.1f} s of training."
    ]
    if len(result.failed) < count:
        lines.append(f"Compare them:      {shell_line('rl', 'compare', folder)}")
        lines.append(f"See their curves:  {shell_line('tensorboard', '--logdir', folder)}")
    if failed := [run for run in result.runs if run.error]:
        data |= _report_failures(
            f"{len(failed):,} of {count:,} runs failed.",
            {run.name: run.error for run in failed},
            [run.traceback for run in failed if debug or run.in_user_code],
            f"To try them again, run:\n  {shell_line('rl', 'resume', folder)}",
        )
    output.result(data, *lines)


def report_saved(output: Output, folders: list[Path], name: str, results: list["RunScore"]) -> None:
    data = {"name": name, "runs": [asdict(result) for result in results]}
    for run in data["runs"]:
        del run["traceback"]
    failed = [result for result in results if result.error]
    lines = [f"Scored {len(results) - len(failed):,} of {counted(len(results), 'run')} as {name}."]
    if len(failed) < len(results):
        lines.append(f"Compare them:  {shell_line('rl', 'compare', *folders, '--scores', name)}")
    if failed:
        data |= _report_failures(
            f"{len(failed):,} of {len(results):,} runs could not be scored.",
            {str(result.run_dir): result.error for result in failed},
            [result.traceback for result in failed],
        )
    output.result(data, *lines)


def _report_failures(
    summary: str, errors: Mapping[str, str | None], tracebacks: Sequence[str | None], *advice: str
) -> dict[str, Any]:
    """Print each distinct traceback and each failed run's error, and return the JSON keys of a failure."""
    for traceback in dict.fromkeys(filter(None, tracebacks)):
        notify(traceback)
    causes = [f"  {run}: {error}".replace("\n", "\n    ") for run, error in errors.items()]
    message = "\n".join([summary, *causes, *advice])
    notify(f"error: {message}")
    return {"error": message, "exit_code": 1}
