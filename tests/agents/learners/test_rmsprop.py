"""RMSprop takes torch's steps wherever those are finite, and finite ones elsewhere."""

from copy import deepcopy

import pytest
import torch

from rlrun.agents.learners.rmsprop import RmsProp


def descend(optimizer, gradients):
    (weight,) = optimizer.param_groups[0]["params"]
    for gradient in gradients:
        weight.grad = gradient.clone()
        optimizer.step()
    return weight


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("settings", [{}, {"momentum": 0.9, "weight_decay": 0.1, "alpha": 0.9, "eps": 0.01}])
def test_it_takes_the_steps_of_torch_also_from_its_state(centered, settings):
    start, *gradients = torch.randn(21, 50, generator=torch.Generator().manual_seed(0))
    twin = torch.optim.RMSprop([start.clone()], 0.01, centered=centered, **settings)
    fresh = RmsProp([start.clone()], 0.01, centered=centered, **settings)
    resumed = RmsProp([descend(twin, gradients[:10]).clone()], 0.01, centered=centered, **settings)
    resumed.load_state_dict(deepcopy(twin.state_dict()))
    expected = descend(twin, gradients[10:])
    assert torch.equal(descend(fresh, gradients), expected)
    assert torch.equal(descend(resumed, gradients[10:]), expected)


def test_a_steady_gradient_has_no_variance():
    """After t steps the variance is alpha^t (1 - alpha^t) g^2, so a late step is lr * g / eps."""
    gradient = torch.linspace(1e-4, 1e-3, 500)
    optimizer = RmsProp([torch.zeros(500)], 0.001, alpha=0.9, eps=0.01, centered=True)
    before = descend(optimizer, [gradient] * 300).clone()
    moved = before - descend(optimizer, [gradient])
    torch.testing.assert_close(moved, 0.1 * gradient, rtol=1e-3, atol=0)
