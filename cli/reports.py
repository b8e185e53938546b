"""The results of training and evaluation, as JSON and as lines for people."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.wording import counted
from .terminal.output import Output, shell_line

if TYPE_CHECKING:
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
    overrides: Sequence[str] = (),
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
