"""Runs trials. One that goes wrong is marked as failed, and the search goes on."""

import logging
import traceback
from collections.abc import Callable
from time import perf_counter

from ...core.errors import CutOff, RlrunError, RunError, clipped
from ...core.search_schema import SearchEnv
from ...envs.search.episodes import Trial
from ...envs.search.space import Params, Space
from ..storage import WriteError
from .logbook import Logbook

log = logging.getLogger(__name__)

_ERROR_LENGTH = 1200


class Laboratory:
    def __init__(self, config: SearchEnv, objective: Callable[[Params], float], logbook: Logbook) -> None:
        self._space, self._objective, self._logbook = Space(config.space), objective, logbook
        self._patience = min(config.give_up_after, config.trials)

    def recall(self, number: int) -> Trial | None:
        return self._logbook.trials.get(number)

    def run(self, number: int, point: list[float]) -> Trial:
        params, began = self._space.decode(point), perf_counter()
        score = cause = details = None
        try:
            score = self._objective(params)
        except (CutOff, WriteError):  # Neither is the trial's fault.
            raise
        except RlrunError as error:
            cause = str(error)
        except (Exception, SystemExit) as error:
            cause, details = f"{type(error).__name__}: {error}", _users_traceback(error)
        trial = Trial(point, params, score, cause and cause[:_ERROR_LENGTH], round(perf_counter() - began, 3))
        self._logbook.add(number, trial, details)
        if trial.error:
            log.warning("Trial %d failed: %s", number, clipped(trial.error, 300))
            if number >= self._patience and all(each.error for each in self._logbook.trials.values()):
                raise RunError(
                    f"the first {number} trials all failed. The last: {details or trial.error}\n"
                    "Mend the objective, or raise env.give_up_after if much of the space cannot work."
                )
        return trial


def _users_traceback(error: BaseException) -> str:
    """Without our own two frames, the one here and the objective's wrapper."""
    frames = traceback.TracebackException.from_exception(error)
    del frames.stack[:2]
    return "".join(frames.format()).strip()
