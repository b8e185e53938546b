"""The one training loop: act, step, observe and learn, with the monitor's periodic tasks in between."""

import logging
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import asdict
from threading import Event

from ..core.config.schema import Config
from ..core.errors import CutOff, StopRequested
from ..core.protocols import Envs
from ..core.seeds import Purpose, episode_seed
from ..core.types import EpisodeStart, State
from ..core.wording import clipped
from .callbacks import Callbacks
from .loop_state import LoopState, Progress
from .monitor import Monitor
from .protocols import Agent, Evaluate, Recorder
from .stopwatch import ACTING, ENVIRONMENT, SAMPLING, UPDATE, Stopwatch

log = logging.getLogger(__name__)


class TrainingLoop:
    """Steps the environments and trains the agent, knowing each only by its protocol."""

    def __init__(
        self, config: Config, envs: Envs, agent: Agent, evaluate: Evaluate, callbacks: Callbacks
    ) -> None:
        self.agent, self.counters = agent, LoopState()
        self._config, self._envs, self._watch = config, envs, Stopwatch()
        self._monitor = Monitor(config, self, envs, evaluate, callbacks, self._watch)
        self._overlap = config.train.overlap
        self._episodes = [0] * config.env.copies
        """How many episodes each environment has started."""
        self._inexact: str | None = None
        """Why the loaded state did not wholly come back, if it did not."""

    def start(self) -> None:
        self.start_episodes(range(self._config.env.copies))
        self.counters.updates += self.agent.pretrain(self._watch)

    def run(self, recorder: Recorder, stop: Event, on_progress: Callable[[Progress], None]) -> None:
        """Train to the end, or until `stop` is set, which saves a checkpoint and raises `StopRequested`."""
        monitor, counters = self._monitor, self.counters
        if self._inexact:
            log.warning(
                "This run does not resume exactly, and run.json records that: %s. To keep what outlasts a "
                "reset, give the task or wrapper the methods state() and load_state(state).",
                self._inexact,
            )
            recorder.note_inexact(counters.steps, self._inexact)
        monitor.open(recorder, stop, on_progress)
        try:
            while next_task := monitor.run_due_tasks():
                while counters.steps < next_task:
                    monitor.poll()
                    self._step()
        except CutOff:
            raise
        except StopRequested:
            monitor.save_checkpoint()
            raise
        on_progress(monitor.progress())

    def _step(self) -> None:
        """Take a step and its updates. It leaves nothing under way, so a checkpoint may follow any step."""
        envs, agent, counters, watch = self._envs, self.agent, self.counters, self._watch
        before, idle = counters.steps, envs.idle
        actions = agent.act(envs.masks, before)
        watch.lap(ACTING)
        counters.steps = before + len(actions) - len(idle)
        if self._overlap:
            finish_step = envs.begin_step(actions)
            watch.lap(ENVIRONMENT)
            counters.updates += agent.learn(before, counters.steps, watch)
            watch.lap(UPDATE)
            step, episodes = finish_step()
        else:
            step, episodes = envs.step(actions)
        watch.lap(ENVIRONMENT)
        agent.observe(actions, step)
        watch.lap(SAMPLING)
        if episodes or idle:
            for episode in episodes:  # The idle copies before it took no step that would have a number.
                self._monitor.log_episode(episode, before - bisect(idle, episode.env))
            self.start_episodes(envs.ready(episodes))
            watch.lap(ENVIRONMENT)
        if not self._overlap:
            counters.updates += agent.learn(before, counters.steps, watch)
            watch.lap(UPDATE)

    def start_episodes(self, which: Sequence[int]) -> None:
        if not which:
            return
        envs, numbers, seed = self._envs, self._episodes, self._config.seed
        seeds = {env: episode_seed(seed, Purpose.TRAIN, env, numbers[env]) for env in which}
        envs.reset_together([EpisodeStart(env, seeds[env], env + numbers[env]) for env in which])
        for env in which:
            numbers[env] += 1
        masks = None if envs.masks is None else envs.masks.take(which, 0)
        self.agent.start_episodes(which, envs.observations.take(which, 0), masks)

    def state(self) -> State:
        return (
            self._monitor.state() | {"tally": asdict(self.counters)} | self._envs_state() | self.agent.state()
        )

    def load_state(self, state: State) -> None:
        self.counters = LoopState(**state["tally"])
        self._monitor.load_state(state)
        self.agent.load_state(state)
        self._restore_envs(state)

    def _envs_state(self) -> State:
        return {"episodes": self._episodes, "envs": self._envs.state()}

    def _restore_envs(self, state: State) -> None:
        self._episodes = state["episodes"]
        if failed := self._envs.restore(state["envs"]):
            self._inexact = "the environment did not replay to where it stood, so a new episode starts there"
        elif lost := self._envs.unrestored(state["envs"]):
            self._inexact = f"the environment did not get back {clipped(', '.join(lost))}"
        self.start_episodes(failed)  # The buffer truncates an old episode at its last real observation.


class OfflineLoop(TrainingLoop):
    """The loop of `train.offline`, in which a step is one update and the environments are left alone."""

    def start(self) -> None:
        pass

    def _step(self) -> None:
        self.counters.steps += 1
        self.counters.updates += self.agent.learn(self.counters.steps - 1, self.counters.steps, self._watch)

    def _envs_state(self) -> State:
        return {}

    def _restore_envs(self, state: State) -> None:
        pass
