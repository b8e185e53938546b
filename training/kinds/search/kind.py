"""A search as a run: its trials are episodes, and its agent learns which are worth running."""

import logging
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from threading import Event

from ....agents.search.bayesian import BayesianOptimization
from ....agents.search.ensemble_ucb import EnsembleUcb, input_count
from ....buffers import Replay
from ....core.config import fields
from ....core.config.kinds.search.agent import ContinuousAgent
from ....core.config.kinds.search.objective import BurnIn
from ....core.config.kinds.search.section import SearchEnv
from ....core.config.schema import Config
from ....core.machine import cores
from ....core.types import State, Weights
from ....core.wording import counted
from ....envs.search.burn_in import read_burn_in
from ....envs.search.envs import SearchEnvs, episode_of, state_after
from ....envs.search.objectives import build_objective, import_code, programs_of
from ....envs.search.space import Space
from ....envs.search.trial import Trial
from ....envs.search.trials_csv import table_of
from ...factory.buffers import build_replay
from ...factory.cost import OWN_PROCESS_BYTES, Cost, Footprint
from ...factory.threads import limit_threads
from ...loop_state import Progress
from ...replay_agent import ReplayAgent
from ..base import Host, Kind, LoopParts, Plan, Planner, Task
from .conclusions import conclusions_of
from .executors import Executor, InProcesses, InThisProcess, job_of, needs_process
from .results import BEST_PARAMS, BestTrial, SearchProgress, SearchResult
from .trial_runner import TrialRunner
from .trial_store import TrialStore
from .tuned_config import check_tuned, objective_of, with_implied_conditions

log = logging.getLogger(__name__)

BURN_IN = "burn_in.csv"


class Search(Kind):
    result_type = SearchResult
    start_again = "To keep the trials alone, start a new search with env.burn_in=RUN."
    why_no_policy = f"is a search, which {Kind.why_no_policy} Its result is in {BEST_PARAMS}."

    @classmethod
    def task(cls, config: Config) -> Task:
        env = config.search
        name = f"{env.direction} {env.id.removeprefix('a search of ')}"
        return Task(name, env.sign, ("Trials", "Best score so far"))

    @classmethod
    def steps_per_unit(cls, config: Config) -> int:
        return len(config.search.space)

    @classmethod
    def programs(cls, config: Config) -> list[str]:
        return programs_of(config.search)

    @property
    def agent(self) -> ContinuousAgent:
        assert isinstance(self.config.agent, ContinuousAgent)
        return self.config.agent

    def plan(self, given: Config, planner: Planner) -> Plan:
        """Plan the search. Its burn-in is copied into the run, since the user's files may change."""
        memory, (config, reason), files = self.memory_needed(), self.resolve(), {}
        if config.search.objective.config is None:
            build_objective(config.search, self.code, Event())  # It is built only so that it can refuse.
        else:
            config = fields.replace(config, "env.space", with_implied_conditions(config.search))
            check_tuned(config.search, self.code, planner)
        env = config.search
        if trials := read_burn_in(env):
            log.info("Burn-in: %s.", counted(len(trials), "trial"))
            config = fields.replace(config, "env.burn_in", [BurnIn(file=BURN_IN)])
            files = {BURN_IN: table_of(trials, {}, list(env.space)).decode()}
        setup = replace(self.setup, config=config, files=files)
        return Plan(setup, reason, memory, self.network_cost().parameters, None, {})

    def network_cost(self) -> Cost:
        if self.agent.model == "gp":  # Its parameters are those of its kernel, its noise and its warp.
            return Cost(3 * len(self.config.search.space) + 3, 0, 0)
        widths = [input_count(Space(self.config.search.space).categories), *self.agent.hidden, 1]
        size = self.agent.ensemble * sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        return Cost(size, size, self.agent.ensemble * sum(widths))

    def footprint(self, measured: bool) -> Footprint:
        env = self.config.search
        each = Footprint() if env.objective.config is None else Footprint(process_bytes=OWN_PROCESS_BYTES)
        is_apart = env.count > 1 or needs_process(job_of(env, self.code, 1))
        return each._replace(processes=env.count if is_apart and not env.cluster else 0)

    def resolve(self) -> tuple[Config, str]:
        """Replace each `auto`. `train.threads` bounds the configs that the search trains, not its agent."""
        train = self.config.train
        threads = cores() if train.threads == "auto" else train.threads
        train = train.model_copy(update={"device": "cpu", "precision": "float32", "threads": threads})
        return fields.replace(self.config, "train", train), "a search has no other"

    def shown_config(self, given: Config) -> Config:
        return fields.replace(self.config, "env.burn_in", given.search.burn_in)

    def open(self, run: Path, state: State | None) -> None:
        self._store = TrialStore(run, self.config.search, state and state["envs"], self.code)

    @contextmanager
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> Generator[LoopParts]:
        config, env = self.config, self.config.search
        with ExitStack() as limit, self._executor(stop, host, limit) as executor:
            limit.enter_context(limit_threads(1, with_torch=False))  # That is fastest for the agent.
            envs = SearchEnvs(
                env, self._store.burned_in, TrialRunner(env, executor, self._store, self.code, stop)
            )
            yield loop_parts(config, build_replay(config, self.code, envs.spaces), envs)

    @contextmanager
    def _executor(self, stop: Event, host: Host, limit: ExitStack) -> Generator[Executor]:
        env, threads = self.config.search, int(self.config.train.threads)
        import_code(env, self.code)
        job = job_of(env, self.code, 1 if env.cluster else max(threads // env.count, 1))
        if env.cluster:
            from ....core.cluster import connected  # It needs an extra.
            from .cluster import OnCluster

            with connected(env.cluster, stop) as client, closing(OnCluster(client, job)) as executor:
                yield executor
        elif env.count > 1 or needs_process(job):
            with closing(InProcesses(job, env.count)) as executor:
                yield executor
        else:
            yield InThisProcess(objective_of(env, self.code, stop, host, threads=threads), limit)

    def conclusions(self) -> State:
        with limit_threads(1, with_torch=False):
            return conclusions_of([*self._store.burned_in, *self._store.trials.values()], self.config.search)

    def findings(self) -> State:
        return self._store.findings()

    def progress(self, progress: Progress) -> Progress:
        progress, env = SearchProgress(*progress), self.config.search
        progress.trials, progress.total_trials = progress.steps // len(env.space), env.trials
        return progress


def loop_parts(config: Config, replay: Replay, envs: SearchEnvs) -> LoopParts:
    """Add the burn-in trials to `replay`, and build the agent on it."""
    assert isinstance(config.agent, ContinuousAgent)
    burn_in(replay, envs.trials, config.search)
    algorithm = (BayesianOptimization if config.agent.model == "gp" else EnsembleUcb)(
        config.agent, envs, config.seed
    )
    agent = ReplayAgent(config, algorithm, replay)
    return LoopParts(envs, agent, lambda *_: BestTrial(config.search, envs.trials), algorithm.q_function)


def burn_in(replay: Replay, trials: list[Trial], config: SearchEnv) -> None:
    for trial in trials:
        replay.start(state_after([], len(trial.point)))
        for actions, step in episode_of(trial, config):
            replay.extend(actions, step)
