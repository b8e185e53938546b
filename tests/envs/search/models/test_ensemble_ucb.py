import numpy as np
import torch

from rlrun.envs.search.models.ensemble import Ensemble
from rlrun.envs.search.models.ensemble_ucb import percentile_ranks
from rlrun.envs.search.models.proposals import latin_hypercube


def test_the_ensemble_agrees_with_torchs_autograd_and_adam():
    rng = np.random.default_rng(0)
    ensemble = Ensemble(3, 5, [7, 4], rng)
    twin = {name: torch.tensor(array, requires_grad=True) for name, array in ensemble.weights().items()}
    optimizer = torch.optim.Adam(twin.values(), 0.01)
    for _ in range(5):
        x, targets, weights = (rng.random(shape, np.float32) for shape in ((9, 5), 9, 9))
        y = torch.tensor(x)
        for layer in range(3):
            y = y @ twin[f"{layer}.weight"] + twin[f"{layer}.bias"]
            y = torch.nn.functional.silu(y) if layer < 2 else y[..., 0] - torch.tensor(targets)
        optimizer.zero_grad()
        (torch.tensor(weights) * y**2 / 2).mean(1).sum().backward()
        optimizer.step()
        np.testing.assert_allclose(ensemble.fit(x, targets, weights, 0.01), y.detach(), atol=1e-5)
    for name, array in ensemble.weights().items():
        np.testing.assert_allclose(array, twin[name].detach(), atol=1e-5)


def test_a_tie_counts_as_half_beaten():
    known = np.array([-1e300, -1e300, 2.0, 5.0])
    assert percentile_ranks(known, known).tolist() == [0.25, 0.25, 0.625, 0.875]


def test_the_opening_has_one_value_in_each_stretch():
    stretches = np.floor(latin_hypercube(10, 3, np.random.default_rng(0)) * 10)
    assert np.sort(stretches, 0).T.tolist() == [list(range(10))] * 3
    assert stretches[:, 0].tolist() != stretches[:, 1].tolist()
