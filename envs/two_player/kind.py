"""The base of the kinds whose environment is a two-player game."""

from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event

from ...agents.exploration.base import greedy
from ...agents.learners.base import QFunction
from ...core.config.fields import is_user_code
from ...core.config.schedule import final
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...core.protocols import Envs
from ...core.types import Weights
from ...core.wording import did_you_mean
from ...engine.control import ControlKind
from ...engine.evaluation.run_evaluator import RunEvaluator
from ...engine.kind import Host, LoopParts, Planner
from ...engine.storage.policy_file import StoredPolicy, read_policy
from ...engine.storage.spec import RunSpec
from . import opponents
from .functions import FunctionStrategy
from .ladder import Ladder
from .pool import Pool, Snapshot
from .section import TwoPlayerEnv
from .table import Strategy, Table
from .versus import Sparring, Versus

MATCH_OPENING = 2
"""The random plies that open a match's games by default, without which two policies would repeat one game."""


class TwoPlayerKind(ControlKind):
    env: TwoPlayerEnv
    POLICY = "rlrun.envs.two_player.player:GamePlayer"
    max_opening: int

    @abstractmethod
    def table(self, count: int, opening: tuple[int, int], training: bool, rendered: bool = False) -> Table:
        """Make `count` games. `opening` is the fewest and the most random plies that each starts with."""

    @abstractmethod
    def built_in(self, key: str, name: str) -> Strategy:
        """Return the strategy with a built-in name, such as `random`."""

    def match_table(self, count: int, opening: int) -> Table:
        """Make up to `count` games for matches, each of which starts with `opening` random plies."""
        return self.table(count, (opening, opening), training=False)

    def strategy_of(self, network: QFunction) -> Strategy:
        """Return the strategy that plays a network's best legal action."""
        return lambda table, games: greedy(
            network.q_values(table.observations[games]), None if table.masks is None else table.masks[games]
        )

    def check_same_game(self, stored: StoredPolicy) -> None:
        """Refuse a policy that cannot play this game."""
        if (other := stored.spec.config.env).kind != self.env.kind:
            raise InputError(
                f"{stored.path} plays {other.id}, and this needs a policy for {self.config.env.id}."
            )

    def selects_by_matches(self) -> bool:
        """Whether `best` is the ladder's champion, in place of the policy with the best evaluation."""
        return False

    def strategy(self, key: str, name: str, run: Path = Path()) -> Strategy:
        """Build the opponent that a config key or a flag names. A stored path is within `run`."""
        if is_user_code(name):
            return FunctionStrategy(key, self.code.load(key, name), self.spec.interface)
        if not opponents.is_path(name):
            return self.built_in(key, name)
        if not Path(name).is_absolute():  # The run's own copy was checked when it was chosen.
            return self.stored_strategy(read_opponent(key, str(run / name)))
        return self.stored_strategy(self.read_opponent(key, name))

    def stored_strategy(self, stored: StoredPolicy) -> Strategy:
        return type(self)(stored.spec).make_snapshot(stored.weights, stored.step).strategy

    def read_opponent(self, key: str, path: str, checkpoint: str = "best") -> StoredPolicy:
        stored = read_opponent(key, path, checkpoint)
        try:
            self.check_same_game(stored)
        except InputError as error:
            raise ConfigError(key, str(error)) from error
        return stored

    def make_snapshot(self, weights: Weights, step: int) -> Snapshot:
        network = self.factory().q_function(step)
        network.load_weights(weights)
        return Snapshot(weights, step, self.strategy_of(network))

    def eval_opening(self) -> int:
        if self.env.eval_opening is not None:
            return self.env.eval_opening
        return 0 if self.env.eval_opponent == opponents.RANDOM else MATCH_OPENING

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        env, in_plies = self.env, self.env.steps_are_plies(self.config)
        if not training:
            opponent = self.strategy("env.eval_opponent", env.eval_opponent, run)
            plies = self.eval_opening()
            table = self.table(count, (plies, plies), training, rendered)
            return Versus(table, opponent, final(self.config.dqn.gamma) if in_plies else 1.0)
        table = self.table(count, (0, env.opening), training)
        seated = Sparring if in_plies else partial(Versus, training=True)
        if env.opponent == opponents.SELF:
            return table
        if env.opponent == opponents.POOL:
            return Pool(lambda opponent: seated(table, opponent), env, self.make_snapshot)
        return seated(table, self.strategy("env.opponent", env.opponent, run))

    def opponent_files(self) -> dict[str, Path]:
        paths = self.env.opponent_paths()
        return {key: self.read_opponent(f"env.{key}", path).path for key, path in paths.items()}

    def may_run_torch(self) -> bool:
        return super().may_run_torch() or bool(self.env.opponent_paths())

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        for key in opponents.KEYS:
            if is_user_code(name := getattr(self.env, key)):
                self.strategy(f"env.{key}", name)  # Building it refuses a function that does not fit.
        return super().fit_to_task(given, planner)

    @contextmanager
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> Generator[LoopParts]:
        config, count = self.config, min(self.config.eval.count, self.config.eval.episodes)
        plies = self.env.eval_opening or MATCH_OPENING
        with (
            super().build(run, first_weights, stop, host) as parts,
            closing(self.evaluated.match_table(count, plies)) as table,
        ):
            network, random = parts.agent.q_function, self.built_in("", opponents.RANDOM)
            if isinstance(parts.envs, Pool):
                parts.envs.follow(network)
            assert isinstance(parts.evaluate, RunEvaluator)
            ladder = Ladder(config, parts.evaluate, table, network, self.make_snapshot, random)
            ladder.selects_best = self.selects_by_matches()
            yield parts._replace(evaluate=ladder, stateless=parts.evaluate)


def read_opponent(key: str, path: str, checkpoint: str = "best") -> StoredPolicy:
    """Read the policy that the config key or flag `key` names."""
    try:
        return read_policy(path, checkpoint)
    except InputError as error:
        hint = did_you_mean(Path(path).name, [opponents.RANDOM, opponents.POOL, "alphabeta:4"])
        raise ConfigError(key, f"{error} An opponent is {opponents.CHOICES}.{hint}") from error
