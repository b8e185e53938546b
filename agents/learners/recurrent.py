"""Learning from sequences: Kapturowski et al. 2019, "Recurrent Experience Replay" (R2D2)."""

import numpy as np
import torch

from ...core.types import Batch, Sequences
from ..backups import Transitions
from ..exploration.base import one_hot
from ..networks.recurrent import RecurrentQNetwork, UnrolledInputs
from .torch_learner import TorchLearner


class RecurrentLearner(TorchLearner):
    """Unrolls both networks along the sequences, and then takes the usual update on their transitions."""

    @property
    def _networks(self) -> tuple[RecurrentQNetwork, RecurrentQNetwork]:
        assert isinstance(self.online, RecurrentQNetwork) and isinstance(self.target, RecurrentQNetwork)
        return self.online, self.target

    def acting_values(self, stacks: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        with self._own_randomness(), self._kernels():
            return self._networks[0].q_values(stacks, self._rng, states)

    def prepare_batch(self, batch: Batch) -> Transitions:
        """Unroll the sequences. Every loss is then a mean over sequences, of the mean over their steps."""
        online, sequences = self._networks[0], batch.sequences
        assert sequences is not None
        burn_in, trained, later = sequences.lengths.T
        shares = np.repeat(trained.mean() / trained, trained).astype(np.float32)
        is_trained = np.repeat(np.tile([False, True, False], len(trained)), sequences.lengths.ravel())
        places = np.flatnonzero(is_trained)
        fields, (stacks, units, last_actions, rows, next_rows, sent_shares) = self._send(
            batch._replace(weights=batch.weights * shares),
            online.to_send(batch.observations),
            sequences.states[:, : online.memory_size],
            _last_actions(sequences, online.actions),
            places,
            places + sequences.spans,
            shares,
        )
        x, units = online.received(stacks), units.clone()  # The CPU's BLAS may round by alignment.
        now, following = UnrolledInputs.of(x[rows]), UnrolledInputs.of(x[next_rows])
        for network in self._networks:
            with torch.set_grad_enabled(network is online):
                features = network.unroll(x, last_actions, units, np.stack([burn_in, trained + later], 1))
                now.features[network], following.features[network] = features[rows], features[next_rows]
        return Transitions(now, next_observations=following, shares=sent_shares, **fields)


def _last_actions(sequences: Sequences, actions: int) -> np.ndarray:
    """Return the action before each row, one-hot. A sequence's first row takes it from its stored state."""
    flags = one_hot(np.roll(sequences.taken, 1, 0), actions).astype(np.float32)
    sizes = sequences.lengths.sum(1)
    flags[np.cumsum(sizes) - sizes] = sequences.states[:, -actions:]
    return flags
