"""Updates of our Rainbow beside those of Tianshou's, with the same weights, noise and batches.

Each side stores the same Acrobot episodes in its own buffer, folds its own n-step returns, and keeps its own
target network and Adam moments. The table gives the largest gap in any update.
"""

import argparse
from collections import Counter, defaultdict
from copy import deepcopy
from itertools import count
from typing import NamedTuple

import numpy as np
import tianshou.data
import torch
from scipy.special import entr
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import NoisyLinear
from tianshou.utils.torch_utils import policy_within_training_step

from rlrun.agents.learners.base import Learner
from rlrun.core.config.loader import load_config
from rlrun.core.config.schedule import value_at
from rlrun.core.config.schema import Config
from rlrun.core.types import Batch, Spaces, State, Weights
from rlrun.core.usercode.code import UserCode
from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.factory.buffers import build_replay

from .peer import PRESET, TIANSHOUS_PRIORITIES, make_algorithm, make_buffer, make_env, set_beta

BACKENDS = ("torch", "compiled")
TIME_LIMIT = 100
"""At this limit, the episodes of `Pair.add_episode` end in both ways: at the goal, and by truncation."""
UPDATES_PER_EPISODE = 10
TARGETS_EVERY = 10
"""Reading our targets takes two updates for each transition, so it is done for one batch in this many."""

_PLAIN = {"weight": "weight", "bias": "bias"}
_NOISY = {"weight": "mu_W", "bias": "mu_bias", "weight_sigma": "sigma_W", "bias_sigma": "sigma_bias"}

Noise = list[torch.Tensor]
"""The factors of one forward pass: for each noisy layer, those of its inputs and then of its outputs."""


class PeerUpdate(NamedTuple):
    next_observations: np.ndarray
    moved_atoms: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    cross_entropies: np.ndarray
    loss: float


def by_our_names(network: Net) -> dict[str, torch.nn.Parameter]:
    """Return the trained parameters of Tianshou's network under the names that ours have."""
    named = {}
    for stream, mlp in {"trunk": network.model, "action": network.Q, "value": network.V}.items():
        for index, module in enumerate(mlp.model):
            layer = f"{stream}.{index // 3}"  # A hidden layer is a linear map, a norm and a ReLU.
            if isinstance(module, torch.nn.LayerNorm):
                named |= {f"{layer}.gain": module.weight, f"{layer}.shift": module.bias}
            elif not isinstance(module, torch.nn.ReLU):
                names = _NOISY if isinstance(module, NoisyLinear) else _PLAIN
                named |= {f"{layer}.{ours}": getattr(module, theirs) for ours, theirs in names.items()}
    return named


def noisy_layers(network: Net) -> list[NoisyLinear]:
    return [module for module in network.modules() if isinstance(module, NoisyLinear)]


def draw_noise(network: Net, rng: np.random.Generator) -> Noise:
    """Take from `rng` the noise that one pass of ours would take."""
    sizes = [layer.in_features + layer.out_features for layer in noisy_layers(network)]
    normals = [torch.from_numpy(rng.standard_normal(size, np.float32)) for size in sizes]
    return [normal.sign() * normal.abs().sqrt() for normal in normals]


def set_noise(network: Net, noise: Noise) -> None:
    for layer, factors in zip(noisy_layers(network), noise, strict=True):
        layer.eps_p.data, layer.eps_q.data = factors.clone().split([layer.in_features, layer.out_features])


def our_targets(learner: Learner, state: State, batch: Batch, v_min: float) -> np.ndarray:
    """Return a learner's target distributions [batch, atoms], which the compiled one keeps to itself.

    For one transition, the gradient in the value stream's last bias is the prediction minus the target. The
    prediction is found in the same way, from a terminal transition whose target is the lowest atom.
    """

    def slopes(batch: Batch, row: int) -> np.ndarray:
        weights = np.zeros_like(batch.weights)
        weights[row] = len(weights)
        learner.load_state(state)
        learner.update(batch._replace(weights=weights), 0.0)
        return learner.gradients()["value.1.bias"]

    lowest = batch._replace(rewards=np.full_like(batch.rewards, v_min), discounts=0 * batch.discounts)
    targets = np.array([slopes(lowest, row) - slopes(batch, row) for row in range(len(batch.actions))])
    targets[:, 0] += 1
    learner.load_state(state)
    return targets


def gap(ours: np.ndarray | float, theirs: np.ndarray | float) -> float:
    return float(np.abs(np.subtract(ours, theirs)).max())


def relative_gap(ours: Weights, theirs: Weights) -> float:
    """Return the norm of the difference over all parameters, as a share of the norm of `theirs`."""
    assert ours.keys() == theirs.keys()
    own, other = (np.concatenate([side[name].ravel() for name in theirs]) for side in (ours, theirs))
    return float(np.linalg.norm(own - other) / np.linalg.norm(other))


class Pair:
    """Our learner and buffer, and Tianshou's, which take their updates in step."""

    def __init__(self, config: Config) -> None:
        self.config, self.env = config, make_env(config, TIME_LIMIT)
        spaces = Spaces(self.env.observation_space.shape, "float32", int(self.env.action_space.n))
        self.learner = DqnFactory(config, UserCode(), spaces).learner()
        self.replay = build_replay(config, UserCode(), spaces)
        self.peer, self.buffer = make_algorithm(config, self.env), make_buffer(config)
        self.network = self.peer.policy.model
        self.gaps: dict[str, float] = defaultdict(float)
        self.sampled: Counter[str] = Counter()
        self._rng, self._episodes = np.random.default_rng(config.seed), count()
        self._index_of: dict[bytes, int] = {}
        """Where Tianshou's buffer holds the transition that starts from an observation."""

    def add_episode(self) -> None:
        """Store an episode that mostly pushes the way that the second joint is turning."""
        slot = next(self._episodes) % self.config.env.count
        observation, _ = self.env.reset(seed=int(self._rng.integers(2**31)))
        self.replay.start(observation, env=slot)
        terminated = truncated = False
        while not (terminated or truncated):
            action = int(self._rng.integers(3) if self._rng.random() < 0.2 else 2 * (observation[5] > 0))
            following, reward, terminated, truncated, _ = self.env.step(action)
            self.replay.add(action, reward, following, terminated, truncated, env=slot)
            step = {"obs": observation, "act": action, "rew": reward, "obs_next": following}
            step |= {"terminated": terminated, "truncated": truncated}
            self._index_of[observation.tobytes()] = self.buffer.add(tianshou.data.Batch([step]), [slot])[0][0]
            observation = following

    def update(self, number: int) -> None:
        """Take one update on both sides from our online weights, and note the gaps."""
        config, learner, head = self.config, self.learner, self.config.dqn.head
        batch, state = self.replay.sample(config.train.batch_size), deepcopy(learner.state())
        before, rng = state["online"], np.random.default_rng()
        rng.bit_generator.state = state["rng"]
        of_target, of_choice, of_loss = (draw_noise(self.network, rng) for _ in range(3))
        for name, parameter in by_our_names(self.network).items():
            parameter.data.copy_(torch.from_numpy(before[name]))
        set_beta(self.buffer, config, number)
        theirs = self._peer_update(batch, [of_choice, of_target, of_loss])
        self._compare_batches(batch, theirs)

        if number % TARGETS_EVERY == 0:
            self._note("Targets", gap(our_targets(learner, state, batch, head.v_min), theirs.targets))
        errors, statistics = learner.update(batch, value_at(config.dqn.lr, 0))
        entropies, parameters = entr(theirs.targets).sum(1), by_our_names(self.network)
        gradients = {name: parameter.grad.numpy() for name, parameter in parameters.items()}
        self._note("Errors", gap(errors, theirs.cross_entropies))
        self._note("Errors, plus the target's entropy", gap(errors + entropies, theirs.cross_entropies))
        self._note(
            "Loss, plus the entropy", gap(statistics[0] + (batch.weights * entropies).mean(), theirs.loss)
        )
        self._note("Gradient, relative", relative_gap(learner.gradients(), gradients))
        steps = {name: after - before[name] for name, after in learner.online.weights().items()}
        their_steps = {name: after.detach().numpy() - before[name] for name, after in parameters.items()}
        self._note("Adam's step, relative", relative_gap(steps, their_steps))

        self.replay.update(batch.ids, theirs.cross_entropies)  # Equal errors must give equal priorities.
        held = (self.replay.sampler.priorities, self.buffer.weight[self.buffer.sample_indices(0)])
        self._note("Stored priorities, from equal errors", gap(*(np.sort(each[each > 0]) for each in held)))
        if (number + 1) % self.peer.target_update_freq == 0:
            learner.sync_target(1.0)

    def _peer_update(self, batch: Batch, noises: list[Noise]) -> PeerUpdate:
        """Run Tianshou's own `update` on our batch's rows, with one of `noises` for each forward pass."""
        peer, seen = self.peer, {}

        def target_dist(rows: tianshou.data.Batch) -> torch.Tensor:
            seen.update(rows=rows, weights=rows.weight, targets=type(peer)._target_dist(peer, rows))
            return seen["targets"]

        indices = np.array([self._index_of[observation.tobytes()] for observation in batch.observations])
        self.buffer.sample = lambda size: (self.buffer[indices], indices)
        peer._target_dist = target_dist
        hooks = [
            network.register_forward_pre_hook(lambda network, _: set_noise(network, noises.pop(0)))
            for network in (self.network, peer.model_old)
        ]
        with policy_within_training_step(peer.policy):
            loss = peer.update(self.buffer, len(indices)).loss
        for hook in hooks:
            hook.remove()
        rows = seen["rows"]
        assert not noises and np.array_equal(rows.act, batch.actions)
        tensors = rows.returns, seen["weights"], seen["targets"], rows.weight
        return PeerUpdate(rows.obs_next, *(tensor.numpy() for tensor in tensors), loss)

    def _compare_batches(self, batch: Batch, theirs: PeerUpdate) -> None:
        goes_on, support = batch.discounts > 0, self.peer.policy.support.numpy()
        is_short = batch.discounts > self.config.dqn.gamma ** (self.config.buffer.n_step - 0.5)
        self.sampled.update(all=len(goes_on), terminal=(~goes_on).sum(), truncated=is_short.sum())
        moved = batch.rewards[:, None] + batch.discounts[:, None] * support
        self._note("Observation bootstrapped from", gap(batch.next_observations, theirs.next_observations))
        self._note("Atoms moved by the n-step return", gap(moved, theirs.moved_atoms))
        self._note("Importance weights, from equal errors", gap(batch.weights, theirs.weights))

    def _note(self, name: str, value: float) -> None:
        self.gaps[name] = float(np.maximum(self.gaps[name], value))  # Unlike `max`, this keeps a NaN.


def compare(backend: str, updates: int) -> Pair:
    # Tianshou clips its gradients in place, and ours are read before clipping.
    overrides = TIANSHOUS_PRIORITIES | {"agent.backend": backend, "agent.grad_clip": None}
    pair = Pair(load_config(PRESET, overrides | {"train.device": "cpu"}))
    for number in range(updates):
        if number % UPDATES_PER_EPISODE == 0:
            pair.add_episode()
        pair.update(number)
    return pair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=300)
    options = parser.parse_args()
    torch.set_num_threads(1)
    pairs = [compare(backend, options.updates) for backend in BACKENDS]
    print(f"| Largest gap | {' | '.join(BACKENDS)} |\n" + "|---" * (1 + len(BACKENDS)) + "|")
    for name in pairs[0].gaps:
        print(f"| {name} | {' | '.join(f'{pair.gaps[name]:.1e}' for pair in pairs)} |")
    for backend, pair in zip(BACKENDS, pairs, strict=True):
        ends = f"{pair.sampled['terminal']} terminated and {pair.sampled['truncated']} were cut short"
        print(f"{backend}: of {pair.sampled['all']} sampled transitions, {ends} by the time limit.")


if __name__ == "__main__":
    main()
