"""The inside of a worker process that scores one run after another, and the request that it is sent."""

import logging
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError, RlrunError
from ...core.system.serving import Parent, divert_log
from ...core.usercode.errors import ran_user_code, users_traceback
from ...core.usercode.trust import trusting
from ...training.policies import load_for_scoring, score
from .saved import SavedScore, policy_checksum

_DEFAULTS = {
    "checkpoint": "best",
    "episodes": None,
    "seed": 0,
    "opponent": None,
    "opening": None,
    "depth": 0,
    "nodes": 0,
}


@dataclass(frozen=True)
class Request:
    """How each run is to be scored."""

    overrides: list[str]
    checkpoint: str
    episodes: int | None
    seed: int
    opponent: str | None
    opening: int | None
    depth: int
    nodes: int
    use_edits: bool

    @property
    def arguments(self) -> list[str]:
        """The arguments of `rl eval` that make this request, without those that have their default."""
        given = vars(self)
        flags = [f"--{name}={given[name]}" for name, default in _DEFAULTS.items() if given[name] != default]
        return [*self.overrides, *flags, *(["--use-edits"] if self.use_edits else [])]


def serve(parent: Parent) -> None:
    divert_log(logging.WARNING, lambda record: parent.send({"warning": record.getMessage()}))
    for order in parent.orders():
        try:
            with chdir(Path()), trusting(order["trust"]):  # The user's code may change the working directory.
                answer = {"score": vars(_scored(Path(order["run"]), Request(**order["request"])))}
        except BaseException as error:  # An environment may call `sys.exit`.
            is_expected = isinstance(error, RlrunError)
            answer = {
                "error": str(error) if is_expected else f"{type(error).__name__}: {error}",
                "traceback": users_traceback(error) if ran_user_code(error) or not is_expected else None,
                "is_refusal": isinstance(error, InputError),
            }
        parent.send(answer)


def _scored(run: Path, request: Request) -> SavedScore:
    # The checksum comes first, so that the score of a run that trains on can only seem stale, never fresh.
    checksum = policy_checksum(run, request.checkpoint)
    policy = load_for_scoring(
        run,
        request.checkpoint,
        overrides=request.overrides,
        use_edits=request.use_edits,
        opponent=request.opponent,
        opening=request.opening,
        depth=request.depth,
        nodes=request.nodes,
    )
    evaluation = score(policy, request.overrides, request.episodes, request.seed, render=False)
    return SavedScore(
        metrics={tag: float(value) for tag, value in evaluation.metrics().items()},
        returns=[*map(float, evaluation.returns)],
        checkpoint=request.checkpoint,
        step=policy.step,
        policy=checksum,
        episodes=evaluation.count,
        seed=request.seed,
        depth=request.depth,
        nodes=request.nodes,
        overrides=request.overrides,
        arguments=request.arguments,
        setup=policy.spec.describe(),
    )
