"""A run of a team."""

from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from ...agents.actor import Values
from ...agents.dqn import Dqn
from ...core.config.fields import Tree, with_value
from ...core.config.parts import CustomMixer
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.measures import describe_measures
from ...core.protocols import Envs, EnvsWrapper, Goals
from ...core.seeds import Purpose
from ...core.spaces.interface import Interface
from ...core.types import Metrics, Spaces, Weights
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...engine.control import ControlKind
from ...engine.evaluation.run_evaluator import RunEvaluator, Scored
from ...engine.evaluation.trace import play_checksum
from ...engine.factory.agents import DqnFactory
from ...engine.factory.cost import Cost, Footprint, copy_counts
from ...engine.factory.experience import agent_for
from ...engine.kind import Planner
from ...engine.protocols import Agent
from ...engine.shown import ShownEnvs
from ...engine.storage.policy_file import read_weights
from ...engine.storage.spec import RunSpec
from ...engine.survey import Survey
from ...engine.workers.envs import WorkerEnvs
from ...engine.workers.worker import call_where_task_runs
from ..gym.rendering import LiveTask
from .acting import TeamValues
from .envs import TeamEnvs, for_workers, make_copies, make_seeded
from .evaluation import RankedEvaluator
from .factory import MixingFactory
from .independent import IndependentAgent, for_each_agent
from .probe import probe
from .roster import Roster
from .rows import Rows
from .section import TeamEnv, is_mixed, reads_state
from .survey import copies_share_state, refuse_latecomers, refuse_opponents, survey_team
from .task import Needs


class Team(ControlKind):
    """The kind of a team. `spaces` are a single agent's, and `rows.spaces` those of the environments."""

    env: TeamEnv
    POLICY = "rlrun.envs.team.policy:TeamPolicy"
    compares_with_random_play = True

    @classmethod
    def probe(cls, env: TeamEnv, code: UserCode) -> Interface:
        return probe(env, code)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.spec.interface, reads_state(self.config.dqn))

    @property
    def stored_spaces(self) -> Spaces:
        return self.rows.spaces

    @cached_property
    def evaluated(self) -> Self:
        if (other := super().evaluated) is self:
            return self
        if difference := self.rows.roster.difference(other.rows.roster):
            raise ConfigError("eval.env", f"its task has other {difference} than the one of training.")
        interface = replace(other.spec.interface, team=self.spec.interface.team)  # It holds the blanks.
        return type(self)(replace(other.spec, interface=interface))

    def check_environment(self) -> None:
        self.spec.require_unchanged()
        self.spec.require_interface(found := self.probe(self.env, self.code))
        if difference := self.rows.roster.difference(Roster.of(found)):
            raise ConfigError("env.id", f"the environment has changed: its {difference} are not the run's.")

    def _needs(self, training: bool) -> Needs:
        agent = self.config.dqn
        remembers = bool(agent.memory) or self.env.history > 1
        return Needs(training and reads_state(agent), training and is_mixed(agent), remembers)

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        env, seeds = self.env, self.constructor_seeds(count, training)
        arguments = self.code, for_workers(self.rows, self._needs(training)), seeds, training
        if rendered:
            return make_copies(
                with_value(env, "kwargs", env.kwargs | {"render_mode": "rgb_array"}), *arguments
            )
        self._check_workers()
        return WorkerEnvs(make_copies, env, *arguments) if env.workers else make_copies(env, *arguments)

    def shown_envs(self, run: Path) -> Envs:
        (seed,), needs = self.constructor_seeds(1, training=False), self._needs(training=False)
        env: Any = self.env  # It has the `kwargs` of a Gymnasium task's section.
        make: Any = partial(make_seeded, code=self.code, rows=self.rows, needs=needs, seed=seed)
        task = LiveTask(env, make)
        return ShownEnvs(TeamEnvs([task], self.env, self.rows, resumable=False), task.draw)

    def factory(self) -> DqnFactory:
        if is_mixed(self.config.dqn):
            return self._mixing()
        return DqnFactory(self._parts_config, self.code, self.spaces)

    def _mixing(self) -> MixingFactory:
        return MixingFactory(self._parts_config, self.code, self.rows)

    @property
    def _parts_config(self) -> Config:
        """The config for parts such as an exploration, to which each agent is an environment."""
        return with_value(self.config, "env.count", self.env.count * self.rows.agents)

    @property
    def team_config(self) -> Config:
        """The config for code that takes a team for one agent, whose memory is that of all its agents."""
        size = self.config.dqn.memory_size * self.rows.agents
        return with_value(self.config, "agent.memory.size", size) if size else self.config

    def agent(self, dqn: Dqn, envs: Envs, goals: Goals | None, data: Any) -> Agent:
        if is_mixed(self.config.dqn):
            return agent_for(self.team_config, self.code, self.rows.spaces, dqn, envs, None, None)
        config = for_each_agent(self.config, self.rows.agents)
        without_step = EnvsWrapper(envs)  # The agents' steps are not the arrays that the copies reuse.
        return IndependentAgent(
            agent_for(config, self.code, self.spaces, dqn, without_step, None, None), self.rows
        )

    def evaluator(self, run: Path, envs: Envs, episodes: int, seed: int, purpose: Purpose) -> RunEvaluator:
        def values_of(weights: Weights, step: int) -> Values:
            network = TeamValues(self.factory().q_function(step), self.rows)
            network.load_weights(weights)
            return network.q_values

        def new_copy() -> Envs:
            with global_random.seeded(seed, with_torch=True):
                return self.make_envs(run, 1, training=False)

        scored = Scored(self.team_config, self.spec.interface, False, new_copy, values_of)
        evaluator = RankedEvaluator if reads_state(self.config.dqn) else RunEvaluator
        return evaluator(envs, scored, episodes, seed, purpose)

    def describe(self, summary: Metrics) -> list[str]:
        return describe_measures(summary)

    def given_checksums(self) -> dict[str, str]:
        def played() -> str:
            with (
                global_random.seeded(0, with_torch=True),
                closing(make_copies(*arguments, [0], False)) as envs,
            ):
                return str(play_checksum(envs))

        env = with_value(self.env, "max_steps", None)
        arguments = env, self.code, for_workers(self.rows, Needs())
        return {f"{env.id}.episodes": first} if (first := played()) == played() else {}

    def survey(self) -> Survey:
        return Survey(**self._call(survey_team))

    def _call(self, function: Any) -> Any:
        return call_where_task_runs(function, self.env, self.code, self.spec.interface)

    @property
    def _has_state(self) -> bool:
        """Whether a mixer could read a state: the task's, or what the agents see if that is no picture."""
        return bool(self.rows.roster.state_size or not self.spaces.segments)

    def task_defaults(self, given: Config) -> Tree:
        return {} if self._has_state else {"agent": {"mixer": {"kind": "sum"}}}

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        agent, kind = self.config.dqn, self
        if reads_state(agent) and not self._has_state:
            problem = "it reads the task's state(), which must be a vector where the agents see pictures."
            raise ConfigError("agent.mixer.kind", f"{problem} Give the task one, or use sum.")
        if self.env.workers != self.env.count and self._call(copies_share_state):
            kind = Team(replace(self.spec, interface=replace(self.spec.interface, shares_state=True)))
            kind._check_workers()
        if is_mixed(agent) and not self.env.shared_reward:
            self._call(refuse_opponents)
        if self._needs(training=True).whole_episodes:
            self._call(refuse_latecomers)
        return ControlKind.fit_to_task(kind, given, planner)

    def _check_workers(self) -> None:
        if self.spec.interface.shares_state and self.env.workers != self.env.count:
            raise ConfigError(
                "env.workers",
                "copies of the task in one process share state, which corrupts training and evaluation. Keep "
                "its state in the object, or make env.workers and env.count equal.",
            )

    def first_weights(self) -> Weights | None:
        weights, source = super().first_weights(), self.config.agent.init_from
        trained = source and read_weights(source, "best").spec.interface
        if trained and trained.team and (what := Roster.of(trained).difference(self.rows.roster)):
            problem = f"the team of {source} has other {what} than this one, or has them in another order."
            raise ConfigError("agent.init_from", f"{problem} Its weights would serve the wrong ones.")
        return weights

    def _rehearse_parts(self) -> None:
        ControlKind(replace(self.spec, config=self._parts_config))._rehearse_parts()
        if isinstance(self.config.dqn.mixer, CustomMixer):
            from .mixing.own_mixer import rehearse_mixer

            factory = self._mixing()
            rehearse_mixer(factory.torch_mixer(), self.rows.agents, factory.state_size)

    def network_cost(self) -> Cost:
        """The network runs once for each agent, and the mixer once for the team."""
        own, agents = super().network_cost(), self.rows.agents
        layers = [layer for chain in self._mixing().hypernetworks().values() for layer in chain]
        weights = sum((layer.inputs + 1) * layer.outputs for layer in layers)
        activations = agents * own.activations + sum(layer.outputs for layer in layers)
        return Cost(own.parameters + weights, agents * own.multiply_adds + weights, activations)

    def footprint(self, measured: bool) -> Footprint:
        return Footprint(processes=WorkerEnvs.processes(self.env, *copy_counts(self.config)))
