"""A run on logs: it learns from one part of a table, chooses on a second, and is estimated on the third."""

import shlex
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from ...agents.actor import Values
from ...agents.units.normalizers import RewardNormalizer
from ...core.config.fields import with_value
from ...core.config.parts import CqlLoss
from ...core.config.schedule import final
from ...core.config.schema import Config
from ...core.errors import InputError
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.spaces.labels import Labels
from ...core.types import State, Weights
from ...core.usercode.code import UserCode
from ...engine.control import ControlKind
from ...engine.estimation.decisions import Decisions
from ...engine.estimation.estimate import Estimate, Estimator
from ...engine.factory.cost import dataset_memory
from ...engine.factory.experience import replay_agent
from ...engine.factory.threads import limit_threads
from ...engine.kind import Host, LoopParts, Plan, Planner, Task
from ...engine.results import TrainResult
from ...engine.storage.policy_file import read_weights
from ...engine.storage.spec import RunSpec
from .candidates import CQL_WEIGHTS, Candidates
from .envs import NO_SIMULATOR, NoEnvs
from .evaluator import Chooser
from .section import LogsEnv

if TYPE_CHECKING:
    from .survey import TableSurvey
    from .table import Table

_TABLES: dict[str, "Table"] = {}
"""The latest table that was read, since planning and building a run each ask for it several times."""


@dataclass(frozen=True)
class LogsResult(TrainResult):
    """Its `best_return` and `final_return` are held-out estimates. `eval_return` is the one that chose."""

    labels: State = field(default_factory=dict, kw_only=True)
    """The categories of the observed `columns`, and the `actions`."""
    estimate: Estimate | None = field(default=None, kw_only=True)
    """The best policy's estimate."""

    def describe(self) -> list[str]:
        return [
            f"Took {self.updates:,} updates in {self.train_seconds:.1f} s. The best policy is of step "
            f"{self.best_step:,}.",
            *(self.estimate.describe() if self.estimate else []),
            f"Use it elsewhere: rl export {shlex.quote(str(self.run_dir))} policy.onnx",
        ]


def table_of(env: LogsEnv) -> "Table":
    from .files import checksum  # These need an extra, and acting with a stored policy does not.
    from .table import read_table

    key = checksum(env) + env.model_dump_json(exclude={"path", "checksum"})
    if (table := _TABLES.get(key)) is None:
        _TABLES.clear()
        table = _TABLES[key] = read_table(env)
    return table


class Logs(ControlKind):
    env: LogsEnv

    POLICY = "rlrun.envs.logs.policy:LogsPolicy"
    result_type = LogsResult
    start_again = "Start a new run instead."

    @classmethod
    def probe(cls, env: LogsEnv, code: UserCode) -> Interface:
        return table_of(env).interface

    @classmethod
    def task(cls, config: Config) -> Task:
        """Name the table by its content, and the discount, since that is a part of what is estimated."""
        env = config.env
        assert isinstance(env, LogsEnv)
        name = f"{env.reward} in table {(env.checksum or '')[-8:]} at gamma {final(config.dqn.gamma):g}"
        return Task(name, axes=("Updates", "Estimated return"), is_estimated=True)

    @classmethod
    def labels(cls, findings: State | None) -> Labels:
        assert findings is not None
        return Labels(**findings["labels"])

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        raise InputError(NO_SIMULATOR)

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        """Note the table's checksum, and give a large table larger batches."""
        from .files import checksum

        config = with_value(super().fit_to_task(given, planner).config, "env.checksum", checksum(self.env))
        if "batch_size" not in given.train.model_fields_set:
            size = 2 ** round(np.log2(np.clip(table_of(self.env).rows / 64, 128, 2048)))
            config = with_value(config, "train.batch_size", size)
        return replace(self.spec, config=config)

    def rehearse(self, plan: Plan) -> Plan:
        plan = super().rehearse(plan)
        # Each row is held in the table, in one of its parts and in the buffer.
        rows = 3 * len(table_of(self.env).data.actions)
        needed = dataset_memory(self.spaces, rows, sum(plan.memory.values()), "env.path")
        return replace(plan, memory=plan.memory | {"table": needed})

    def survey(self) -> "TableSurvey":
        from .survey import TableSurvey

        return TableSurvey.of(table_of(self.env))

    def may_run_torch(self) -> bool:
        return self.config.dqn.has_auto_losses or super().may_run_torch()

    def estimate(self, q_values: Values) -> Estimate:
        """Estimate a policy of this run on the episodes that are held out."""
        table = table_of(self.env)
        return self._estimator(table.parts[0], table)(q_values, table.doubts)

    def _estimator(self, part: Decisions, table: "Table") -> Estimator:
        return Estimator(part, final(self.config.dqn.gamma), table.labels.amounts, self.config.eval.max_steps)

    def open(self, run: Path, state: State | None) -> None:
        self._run, self._labels = run, asdict(table_of(self.env).labels)
        self._retests: State = state["evaluator"]["retests"] if state else {}

    @contextmanager
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> Generator[LoopParts]:
        def held_out(weights: Weights, step: int) -> Estimate:
            network = self.factory().q_function(step)
            network.load_weights(weights)
            return self.estimate(network.q_values)

        table, envs = table_of(self.env), NoEnvs(self.spaces, 1)
        with limit_threads(self.threads, self.may_run_torch(), self.may_run_blas()):
            candidates = self._candidates(table.parts[2])
            agent = replay_agent(self.config, self.code, self.spaces, candidates, None, table)
            chooser = Chooser(candidates, self._estimator(table.parts[1], table), held_out, self._retests)
            yield LoopParts(envs, agent, chooser, candidates.network, chooser.score)

    def _candidates(self, training: Decisions) -> Candidates:
        """Return one candidate for each weight of CQL, or only the config's own if it names its losses."""
        if not self.config.dqn.has_auto_losses:
            return Candidates([self.factory().algorithm()], [])
        rewards, normalizer = training.rewards[training.has_outcome], RewardNormalizer()
        normalizer.observe(rewards * self.config.dqn.normalize_rewards)
        weights = [float(each * (rewards.std() / normalizer.scale() or 1)) for each in CQL_WEIGHTS]
        configs = [with_value(self.config, "agent.losses", [CqlLoss(weight=weight)]) for weight in weights]
        return Candidates(
            [self.FACTORY(each, self.code, self.spaces).algorithm() for each in configs], weights
        )

    def findings(self) -> State:
        return {"labels": self._labels}

    def conclusions(self) -> State:
        return {"estimate": Estimate(**self._retests[str(read_weights(self._run, "best").step)])}
