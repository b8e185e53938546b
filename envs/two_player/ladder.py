"""Rates each evaluated policy against the run's earlier ones, so that progress shows at any strength."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from ...agents.actor import Values
from ...agents.learners.base import QFunction
from ...core.config.schema import Config
from ...core.seeds import Purpose, episode_seed
from ...core.types import State, Weights
from ...engine.evaluation.episodes import Evaluation
from ...engine.evaluation.run_evaluator import RunEvaluator
from .matches import play_match, points_of
from .pool import MakeSnapshot, Snapshot
from .ratings import performance
from .table import Strategy, Table

_RECENT = 3
_RANDOM_PLAY = 0


@dataclass(frozen=True, repr=False)
class _SelectedByMatch(Evaluation):
    """An evaluation whose policy becomes the best one by its match against the champion."""

    is_best: bool = False

    def beats(self, merit: float | None) -> bool:
        return merit is None or self.is_best


class Ladder:
    """An evaluator that adds an Elo `rating`, from matches against snapshots of earlier evaluations.

    The opponents are the latest three and the champion, which is the latest that did not lose its match
    against the champion before it. The first opponent is random play, with a rating of 0.
    """

    selects_best = False
    _step = 0

    def __init__(
        self,
        config: Config,
        evaluate: RunEvaluator,
        table: Table,
        network: QFunction,
        make_snapshot: MakeSnapshot,
        random_play: Strategy,
    ) -> None:
        self._config, self._evaluate, self._table = config, evaluate, table
        self._network, self._make_snapshot, self._random_play = network, make_snapshot, random_play
        self._ratings, self._champion = {_RANDOM_PLAY: 0.0}, _RANDOM_PLAY
        """The opponents' ratings, and the champion. Each is known by the number of its evaluation."""
        self._snapshots: dict[int, Snapshot] = {}

    def set_step(self, step: int) -> None:
        self._step = step

    def __call__(self, q_values: Values, on_step: Callable[[], None]) -> Evaluation:
        evaluation, number = self._evaluate(q_values, on_step), max(self._ratings) + 1
        player = self._make_snapshot(self._network.weights(), self._step)
        rounds = range(ceil(self._config.eval.episodes / len(self._ratings) / 2))
        points = {}
        for opponent in self._ratings:
            seeds = [episode_seed(self._config.seed, Purpose.SELECT, 1 + opponent, each) for each in rounds]
            strategy = self._snapshots[opponent].strategy if opponent else self._random_play
            played = play_match(self._table, player.strategy, strategy, seeds, on_step)
            points[opponent] = points_of(played.outcomes)
        rating = performance(list(self._ratings.values()), list(points.values()))
        is_champion = self._champion == _RANDOM_PLAY or bool(points[self._champion].mean() >= 0.5)
        self._admit(number, player, rating, is_champion)
        goal = self._config.train.stop_at
        is_best = is_champion or (goal is not None and evaluation.reaches(goal))
        found: State = vars(evaluation) | {"summary": evaluation.summary | {"rating": rating}}
        return _SelectedByMatch(**found, is_best=is_best) if self.selects_best else Evaluation(**found)

    def retest(self, weights: Weights, step: int, on_step: Callable[[], None]) -> Evaluation:
        """Score a policy on new episodes, without admitting it to the ladder."""
        return self._evaluate.retest(weights, step, on_step)

    def _admit(self, number: int, player: Snapshot, rating: float, is_champion: bool) -> None:
        self._ratings[number], self._snapshots[number] = rating, player
        self._champion = number if is_champion else self._champion
        retired = [each for each in self._ratings if each <= number - _RECENT and each != self._champion]
        for opponent in retired:
            del self._ratings[opponent]
            self._snapshots.pop(opponent, None)

    def state(self) -> State:
        snapshots = {str(number): each.state() for number, each in self._snapshots.items()}
        return {
            "ratings": list(map(list, self._ratings.items())),
            "champion": self._champion,
            "selves": snapshots,
        }

    def load_state(self, state: State) -> None:
        self._ratings, self._champion = dict(state["ratings"]), state["champion"]
        self._snapshots = {
            int(number): self._make_snapshot(**each) for number, each in state["selves"].items()
        }
