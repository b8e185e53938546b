"""The default kind, and the base of all in which a DQN variant chooses among discrete actions."""

import logging
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..agents.actor import Values
from ..agents.dqn import Dqn
from ..agents.learners.compiled import matmul
from ..agents.learners.compiled.heads import atoms_of
from ..agents.learners.compiled.support import SUPPORTED, has_kernels
from ..agents.networks.images import looks_like_image
from ..agents.units.units import learned
from ..core.config.evaluation import blaming_eval_env, evaluated
from ..core.config.fields import UserPart, with_value
from ..core.config.network import ConvNetwork
from ..core.config.schema import Config
from ..core.errors import ConfigError, InputError
from ..core.protocols import Envs, Goals
from ..core.seeds import Purpose, episode_seed
from ..core.spaces.interface import Interface
from ..core.spaces.labels import Labels
from ..core.spaces.observations import Leaf, ObservationCodec
from ..core.types import Metrics, State, Weights
from ..core.usercode import global_random
from ..core.usercode.code import UserCode
from ..core.usercode.given import is_given_id
from .evaluation.held_out import refuse_shared_state, require_metric, require_same_spaces
from .evaluation.run_evaluator import RunEvaluator, Scored
from .factory.agents import DqnFactory
from .factory.cost import BYTES_PER_PARAMETER, Cost, dataset_memory, network_cost
from .factory.experience import agent_for, check_dataset
from .factory.rehearsal import rehearse_exploration
from .factory.threads import limit_threads
from .kind import Host, Kind, LoopParts, Plan, Planner
from .lending import LentEnvs
from .protocols import Agent
from .shown import ShownEnvs
from .storage.init_from import first_weights
from .storage.spec import RunSpec

if TYPE_CHECKING:
    from torch import nn

    from .datasets.dataset import Dataset
    from .datasets.decoded import Recording, Recordings
    from .datasets.held_out import SplitDataset
    from .datasets.recorder import EpisodeWriter
    from .estimation.estimate import Estimate

log = logging.getLogger(__name__)

_BEFORE_ANY_EPISODE = -1
_FACTORED = "\nThis run's actions are factored, so each is a vector with one option for each choice."


class ControlKind(Kind):
    """Runs the environments that its section makes. A subclass overrides what its own environments need."""

    FACTORY: ClassVar[type[DqnFactory]] = DqnFactory

    @classmethod
    def probe(cls, env: Any, code: UserCode) -> Interface:
        with closing(env.make_envs(1)) as envs:
            spaces = envs.spaces
        part = Leaf([], list(spaces.shape), spaces.dtype, spaces.scale)
        return Interface(spaces, ObservationCodec([part], holds_mask=False), first_action=0)

    @cached_property
    def evaluated(self) -> Self:
        """This run on the task that its evaluations play, which has `eval.env` laid over `env`."""
        if not self.config.eval.env:
            return self
        config, own = evaluated(self.config), self.spec.interface
        with blaming_eval_env():
            found = self.probe(config.env, self.code).with_actions_like(own)
        require_same_spaces(own, found)
        interface = replace(
            found,
            spaces=own.spaces,
            encoder=own.encoder,  # A task's bounds may follow its data, and inputs are scaled as in training.
            learns_other_rewards=own.learns_other_rewards or found.learns_other_rewards,
            shares_state=own.shares_state,
        )
        return type(self)(replace(self.spec, config=config, interface=interface))

    def checked_for_evaluation(self) -> Self:
        """Return `evaluated` for a stored run, unless that task or its data no longer suits the run."""
        if self.config.eval.env:
            self.spec.require_unchanged()
        else:
            self.check_environment()
        return self.evaluated

    @property
    def has_one_copy(self) -> bool:
        """Whether the task is a single object that a caller handed over, of which no copy can be made."""
        return bool(self.code.given and self.code.given.is_object and is_given_id(self.env.id))

    def given_checksums(self) -> dict[str, str]:
        """Return what tells the environment of `env=` from another, by name, in a kind that offers that."""
        raise NotImplementedError

    def evaluation_copies(self, episodes: int) -> int:
        return 1 if self.has_one_copy else min(self.config.eval.count, episodes)

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        """Make the environments of training or of evaluation. The config's stored paths are within `run`."""
        return self.env.make_envs(count)

    def shown_envs(self, run: Path) -> Envs:
        """Make one environment of evaluation, which shows each of its steps."""
        return ShownEnvs(self.make_envs(run, 1, training=False, rendered=True))

    def episodes_follow_seeds(self) -> bool:
        """Whether an episode is known to depend on its seed and its actions alone. If not, that is tested."""
        return False

    def evaluator(self, run: Path, envs: Envs, episodes: int, seed: int, purpose: Purpose) -> RunEvaluator:
        def values_of(weights: Weights, step: int) -> Values:
            network = self.factory().q_function(step)
            network.load_weights(weights)
            return network.q_values

        def new_copy() -> Envs:
            with global_random.seeded(seed, with_torch=True):  # Making it must not reseed a run's own parts.
                return self.make_envs(run, 1, training=False)

        needs_no_test = self.episodes_follow_seeds() or self.has_one_copy  # One copy plays them in turn.
        rewinds = self.has_one_copy and bool(self.code.given and self.code.given.state)
        scored = Scored(self.config, self.spec.interface, needs_no_test, new_copy, values_of, rewinds)
        return RunEvaluator(envs, scored, episodes, seed, purpose)

    def constructor_seeds(self, count: int, training: bool) -> list[int]:
        """Return the seed under which each of `count` environments is made, before its first episode."""
        purpose = Purpose.TRAIN if training else Purpose.SELECT
        return [episode_seed(self.config.seed, purpose, env, _BEFORE_ANY_EPISODE) for env in range(count)]

    def factory(self) -> DqnFactory:
        return self.FACTORY(self.config, self.code, self.spaces)

    def agent(self, dqn: Dqn, envs: Envs, goals: Goals | None, data: "Recordings | None") -> Agent:
        """Join the algorithm to its experience."""
        return agent_for(self.config, self.code, self.spaces, dqn, envs, goals, data)

    def goals(self) -> AbstractContextManager[Goals]:
        """Open the task's rules for goals, in a kind that offers `buffer.hindsight`."""
        raise NotImplementedError

    def dataset(self) -> "Dataset":
        """Open `buffer.dataset`, in a kind that offers it."""
        from .datasets.dataset import Dataset  # It needs an extra.

        path = Path(self.config.buffer.dataset or "")
        return self.spec.checked_dataset or Dataset(path, self.spec.interface, self.as_learned)

    def _split_dataset(self) -> "SplitDataset":
        from .datasets.held_out import SplitDataset

        return SplitDataset(self.dataset(), self.config)

    def estimate(self, q_values: Values) -> "Estimate":
        """Estimate a policy's return from the recorded episodes that this run has held out."""
        if not (self.config.buffer.dataset and self.config.buffer.held_out):
            raise InputError(
                "an estimate needs a run on logs, or an offline one with buffer.held_out above 0."
            )
        if not self.dataset().has_checksum(self.spec.dataset):
            raise ConfigError("buffer.dataset", "it is no longer the data that the run was trained on.")
        return self._split_dataset().estimate(q_values)

    def as_learned(self, episode: "Recording") -> "Recording":
        """Return a recorded episode with the rewards and discounts that training would have stored."""
        return episode

    def recording_envs(self, count: int, record: "EpisodeWriter") -> Envs:
        """Make environments of evaluation that hand their episodes to `record`."""
        raise InputError(f"rl collect records single-agent tasks, and this run is of {self.config.env.id}.")

    def mask_of(self, observation: Any) -> Any:
        """Return the mask of legal actions that an observation implies, or None."""
        key = self.spec.interface.mask_key
        return observation[key] if key and self.spaces.masked else None

    def may_run_torch(self) -> bool:
        return self.config.agent.backend == "torch" or not has_kernels(self.config.dqn)

    def may_run_blas(self) -> bool:
        """Whether a product may be large enough for SciPy's BLAS, which is slow to import."""
        config = self.config
        rows = max(config.train.batch_size, config.env.count, config.eval.count, 128)
        return self.may_run_torch() or 2 * rows * self.network_cost().multiply_adds >= matmul.LARGE

    def describe(self, summary: Metrics) -> list[str]:
        """Return lines for people about what this kind adds to an evaluation's summary."""
        return []

    @classmethod
    def labels(cls, findings: State | None) -> Labels | None:
        """Return the names of columns, categories and actions, if a policy's `findings` hold any."""
        return None

    def export_module(self, q_values: "nn.Module") -> "nn.Module":
        """Return the module to export, given the one that maps observations to the network's values."""
        return q_values

    def export_samples(self, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """Return observations to check an export on, or None if any numbers will do."""
        return None

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        """Choose the convolutional network for pictures, unless the config names a kind of network."""
        config, network = self.config, given.dqn.network
        if "kind" not in network.model_fields_set and looks_like_image(self.spaces):
            config = with_value(
                config, "agent.network", ConvNetwork(**network.model_dump(exclude_unset=True))
            )
        for path in self.spec.interface.encoder.left_out:
            name = ".".join(map(str, path))
            log.info("The observation's entry %s is text, so the network does not see it.", name)
        spec = replace(self.spec, config=config)
        type(self)(spec).factory().augmentation()  # Building it refuses one that does not fit the task.
        return spec

    def fit_evaluation(self, given: Config, planner: Planner) -> RunSpec:
        """Return the run fitted to the task of `eval.env` too, and refuse an `eval.metric` that it lacks."""
        spec, other = self.spec, self.evaluated
        if other is not self:
            with blaming_eval_env():
                fitted = other.fit_to_task(given, planner).config.env.model_dump()
            needed = {
                key: fitted[key] for key, value in other.env.model_dump().items() if fitted[key] != value
            }
            spec = replace(spec, config=with_value(self.config, "eval.env", self.config.eval.env | needed))
            other = type(self)(spec).evaluated if needed else other
            is_apart = any(kind.footprint(measured=False).processes for kind in (self, other))
            if not (is_apart or self.episodes_follow_seeds() or other.has_one_copy):
                refuse_shared_state(
                    lambda: self.make_envs(Path(), 1, training=False),
                    lambda: other.make_envs(Path(), 1, training=False),
                )
        require_metric(self.config.eval, other.survey)
        return spec

    def rehearse(self, plan: Plan) -> Plan:
        try:
            self._rehearse_parts()
        except ConfigError as error:
            error.problem += _FACTORED if self.spaces.choices else ""
            raise
        spec, memory = plan.spec, dict(plan.memory)
        if self.config.buffer.dataset:
            from .datasets.held_out import settled_share

            data = self.dataset()
            memory["dataset"] = dataset_memory(self.spaces, data.rows, sum(memory.values()))
            check_dataset(self.config, data, lambda: self.make_envs(Path(), 1, training=False))
            config = with_value(spec.config, "buffer.held_out", settled_share(self.config, self.spaces, data))
            spec = replace(spec, config=config, dataset=data.checksum(), checked_dataset=data)
        parameters = sum(array.size for array in self.factory().q_function().weights().values())
        # The estimate cannot see inside a user's module, so the built network may turn out larger.
        memory["network"] = max(memory["network"], BYTES_PER_PARAMETER * parameters)
        return Plan(spec, memory, parameters, self.first_weights(), plan.opponent_files)

    def _rehearse_parts(self) -> None:
        """Try the user's own parts on made-up data, and refuse one that does not fit."""
        agent = self.config.dqn
        rehearse_exploration(self.config, self.spaces, self.factory().exploration())
        if any(
            isinstance(part, UserPart) for part in (agent.head, agent.backup, agent.optimizer, *agent.losses)
        ):
            from .factory.torch_rehearsal import rehearse_learner

            rehearse_learner(self.config, self.code, self.spaces)

    def network_cost(self) -> Cost:
        if type(head := self.config.dqn.head) in SUPPORTED:  # Building torch's would import torch.
            return network_cost(self.config, self.spaces, atoms_of(head))
        from .factory.torch_parts import head_size

        return network_cost(self.config, self.spaces, *head_size(self.config, self.code, self.spaces))

    def first_weights(self) -> Weights | None:
        if self.config.dqn.init_from is None:
            return None
        return first_weights(self.config, self.factory().q_function().weights(), self.spec.interface)

    def check_inputs(self) -> None:
        path = self.config.buffer.dataset
        if not (self.dataset().has_checksum(self.spec.dataset) if path else self.spec.dataset is None):
            raise ConfigError(
                "buffer.dataset",
                f"{path or 'null'} is not the data that the run was trained on. Put that back, "
                f"or give its new place as buffer.dataset=FOLDER. {self.start_again}",
            )

    def check_weights(self, weights: Weights) -> None:
        own, weights = learned(self.factory().q_function().weights()), learned(weights)
        for name in sorted(own.keys() | weights.keys()):
            then, now = (each[name].shape if name in each else "absent" for each in (weights, own))
            if then != now:
                raise InputError(
                    f"the edit changes the network: {name} was {then}, and is now {now}. "
                    "Leave out --use-edits, or start a new run."
                )

    @contextmanager
    def build(
        self, run: Path, first_weights: Weights | None, stop: Event, host: Host
    ) -> Generator[LoopParts]:
        config, scored = self.config, self.evaluated
        # A rare draw deep in a library may have gone unnoticed, and so not come from a copy's own generators.
        # Threads share the generators, so a run beside the main one leaves them in place.
        (seed,) = self.constructor_seeds(1, training=True)
        may_draw = self.spec.interface.global_generators and current_thread() is main_thread()
        with (
            global_random.seeded(seed).in_place() if may_draw else nullcontext(),
            limit_threads(self.threads, self.may_run_torch(), self.may_run_blas()),
            ExitStack() as opened,
        ):

            def make(count: int, training: bool) -> Envs:
                kind = self if training else scored
                return opened.enter_context(closing(kind.make_envs(run, count, training)))

            training_envs = None if config.train.offline else make(config.env.count, training=True)
            if training_envs and scored.has_one_copy:
                training_envs = LentEnvs(training_envs)
            eval_envs = make(scored.evaluation_copies(config.eval.episodes), training=False)
            envs, dqn = training_envs or eval_envs, self.factory().algorithm(first_weights)
            goals = opened.enter_context(self.goals()) if config.buffer.hindsight else None
            data = self._split_dataset() if config.buffer.dataset else None
            agent = self.agent(dqn, envs, goals, data)
            evaluator = scored.evaluator(run, eval_envs, config.eval.episodes, config.seed, Purpose.SELECT)
            for each in (envs, eval_envs):  # Their workers have been starting while the agent was built.
                each.wait_until_ready()
            yield LoopParts(envs, agent, evaluator, dqn.q_function.network)
