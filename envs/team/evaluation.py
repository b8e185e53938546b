"""Evaluation under a learned mixer, where the agents' Q values only rank their actions."""

from dataclasses import fields

from ...agents.actor import Values
from ...core.types import Metrics
from ...engine.evaluation.episodes import Evaluation, OnStep
from ...engine.evaluation.run_evaluator import RunEvaluator

_FROM_Q_VALUES = ("eval/predicted_return", "eval/discounted_return", "eval/overestimation")


class RankedEvaluation(Evaluation):
    """An evaluation without the measures that take Q values for returns."""

    def metrics(self) -> Metrics:
        return {tag: value for tag, value in super().metrics().items() if tag not in _FROM_Q_VALUES}


class RankedEvaluator(RunEvaluator):
    def _evaluate(self, q_values: Values, on_step: OnStep) -> Evaluation:
        found = super()._evaluate(q_values, on_step)
        return RankedEvaluation(**{each.name: getattr(found, each.name) for each in fields(found)})
