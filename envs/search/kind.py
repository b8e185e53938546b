"""A search as a run: its trials are episodes, and its agent learns which are worth running."""

import logging
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from threading import Event

from ...buffers import Replay
from ...core.config import fields
from ...core.config.schema import Config
from ...core.spaces.interface import Interface
from ...core.types import State, Weights
from ...core.usercode.code import UserCode
from ...core.wording import counted
from ...engine.agents.replay import ReplayAgent
from ...engine.factory.buffers import build_replay
from ...engine.factory.cost import OWN_PROCESS_BYTES, Cost, Footprint
from ...engine.factory.threads import limit_threads
from ...engine.kind import Host, Kind, LoopParts, Planner, Task
from ...engine.loop_state import Progress
from ...engine.storage.spec import RunSpec
from .envs import SearchEnvs, episode_of, probe, state_after
from .models.bayesian import BayesianOptimization
from .models.ensemble_ucb import EnsembleUcb, input_count
from .objectives.build import build_objective, import_code, programs_of
from .objectives.tuned_config import check_tuned, objective_of, with_implied_conditions
from .results import BEST_PARAMS, BestTrial, SearchProgress, SearchResult, conclusions_of
from .section.agent import ContinuousSection
from .section.env import SearchEnv, search_of
from .section.objective import BurnIn
from .space import Space
from .trials.burn_in import read_burn_in
from .trials.executors import InThisProcess, TrialExecutor, in_workers, job_of, needs_process
from .trials.runner import TrialRunner
from .trials.store import TrialStore
from .trials.table import table_of
from .trials.trial import Trial

log = logging.getLogger(__name__)

BURN_IN = "burn_in.csv"


class Search(Kind):
    env: SearchEnv

    POLICY = "rlrun.envs.search.policy:SearchPolicy"
    result_type = SearchResult
    start_again = "To keep the trials alone, start a new search with env.burn_in=RUN."
    why_no_policy = f"is a search, which {Kind.why_no_policy} Its result is in {BEST_PARAMS}."

    @classmethod
    def probe(cls, env: SearchEnv, code: UserCode) -> Interface:
        return probe(env)

    @classmethod
    def task(cls, config: Config) -> Task:
        env = search_of(config)
        name = f"{env.direction} {env.id.removeprefix('a search of ')}"
        return Task(name, env.sign, ("Trials", "Best score so far"), is_luckiest=not env.objective.builtin)

    @classmethod
    def steps_per_unit(cls, config: Config) -> int:
        return len(search_of(config).space)

    @classmethod
    def programs(cls, config: Config) -> list[str]:
        return programs_of(search_of(config))

    @property
    def agent(self) -> ContinuousSection:
        assert isinstance(self.config.agent, ContinuousSection)
        return self.config.agent

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        """Try the objective, and copy the burn-in into the run, since the user's files may change."""
        config, files = self.config, {}
        if search_of(config).objective.config is None:
            build_objective(search_of(config), self.code, Event())  # It is built only so that it can refuse.
        else:
            config = fields.with_value(config, "env.space", with_implied_conditions(search_of(config)))
            check_tuned(search_of(config), self.code, planner)
        env = search_of(config)
        if trials := read_burn_in(env):
            log.info("Burn-in: %s.", counted(len(trials), "trial"))
            config = fields.with_value(config, "env.burn_in", [BurnIn(file=BURN_IN)])
            files = {BURN_IN: table_of(trials, {}, list(env.space)).decode()}
        return replace(self.spec, config=config, files=files)

    def network_cost(self) -> Cost:
        if self.agent.model == "gp":  # Its parameters are those of its kernel, its noise and its warp.
            return Cost(3 * len(self.env.space) + 3, 0, 0)
        widths = [input_count(Space(self.env.space).categories), *self.agent.hidden, 1]
        size = self.agent.ensemble * sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        return Cost(size, size, self.agent.ensemble * sum(widths))

    def footprint(self, measured: bool) -> Footprint:
        env = self.env
        each = Footprint() if env.objective.config is None else Footprint(process_bytes=OWN_PROCESS_BYTES)
        is_apart = env.count > 1 or needs_process(job_of(env, self.code, 1))
        return each._replace(processes=env.count if is_apart and not env.cluster else 0)

    def shown_config(self, given: Config) -> Config:
        return fields.with_value(self.config, "env.burn_in", search_of(given).burn_in)

    def open(self, run: Path, state: State | None) -> None:
        self._store = TrialStore(run, self.env, state and state["envs"], self.code)

    @contextmanager
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> Generator[LoopParts]:
        config, env = self.config, self.env
        with ExitStack() as limit, self._executor(stop, host, limit) as executor:
            limit.enter_context(limit_threads(1, with_torch=False))  # That is fastest for the agent.
            envs = SearchEnvs(
                env, self._store.burned_in, TrialRunner(env, executor, self._store, self.code, stop)
            )
            yield loop_parts(config, build_replay(config, self.code, envs.spaces), envs)

    @contextmanager
    def _executor(self, stop: Event, host: Host, limit: ExitStack) -> Generator[TrialExecutor]:
        # `train.threads` bounds the configs that the search trains, not its agent.
        env, threads = self.env, self.threads
        import_code(env, self.code)
        job = job_of(env, self.code, 1 if env.cluster else max(threads // env.count, 1))
        if env.cluster or env.count > 1 or needs_process(job):
            with in_workers(env, job, stop) as executor:
                yield executor
        else:
            yield InThisProcess(objective_of(env, self.code, stop, host, threads=threads), limit)

    def conclusions(self) -> State:
        with limit_threads(1, with_torch=False):
            return conclusions_of([*self._store.burned_in, *self._store.trials.values()], self.env)

    def findings(self) -> State:
        return self._store.findings()

    def progress(self, progress: Progress) -> Progress:
        progress, env = SearchProgress(*progress), self.env
        progress.trials, progress.total_trials = progress.steps // len(env.space), env.trials
        return progress


def loop_parts(config: Config, replay: Replay, envs: SearchEnvs) -> LoopParts:
    """Add the burn-in trials to `replay`, and build the agent on it."""
    assert isinstance(config.agent, ContinuousSection)
    burn_in(replay, envs.trials, search_of(config))
    algorithm = (BayesianOptimization if config.agent.model == "gp" else EnsembleUcb)(
        config.agent, envs, config.seed
    )
    agent = ReplayAgent(config, algorithm, replay)
    return LoopParts(envs, agent, lambda *_: BestTrial(search_of(config), envs.trials), algorithm.q_function)


def burn_in(replay: Replay, trials: list[Trial], config: SearchEnv) -> None:
    for trial in trials:
        replay.start(state_after([], len(trial.point)))
        for actions, step in episode_of(trial, config):
            replay.extend(actions, step)
