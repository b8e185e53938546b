"""Heads against values worked out by hand, and against the papers' algorithms as plain loops."""

import math

import numpy as np
import pytest
import torch
from agent_kit import make_learner
from scipy.stats import truncnorm

from rlrun.agents import heads


def t(values):
    return torch.tensor(np.asarray(values, np.float32))


def c51(atoms=5, v_min=-2, v_max=2):
    return heads.C51(atoms=atoms, v_min=v_min, v_max=v_max)


@pytest.mark.parametrize(("loss", "expected"), [("huber", [0.125, 2.5]), ("squared", [0.125, 4.5])])
def test_scalar_loss(loss, expected):
    losses, errors = heads.Scalar(loss=loss).loss(t([[1], [-1]]), t([[0.5], [2]]), None)
    assert (losses.tolist(), errors.tolist()) == (expected, [0.5, 3])


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (1, 0, [0, 0, 0, 1, 0]),
        (2, 0, [0, 0, 0, 0, 1]),
        (-2, 0, [1, 0, 0, 0, 0]),
        (7, 0, [0, 0, 0, 0, 1]),
        (-1e30, 0, [1, 0, 0, 0, 0]),
        (0.25, 0, [0, 0, 0.75, 0.25, 0]),
        (0, 1, [0.1, 0.2, 0.3, 0.15, 0.25]),
        (1, 1, [0, 0.1, 0.2, 0.3, 0.4]),
        (0, -1, [0.25, 0.15, 0.3, 0.2, 0.1]),
        (0, 0.5, [0, 0.2, 0.475, 0.325, 0]),
        (1, -0.5, [0, 0, 0.325, 0.475, 0.2]),
    ],
)
def test_c51_projection_by_hand(reward, discount, expected):
    logits = t([[[0.2] * 5, [0.1, 0.2, 0.3, 0.15, 0.25]]]).log()
    target = c51().target(logits, t([[0, 1]]), t([reward]), t([discount]))
    np.testing.assert_allclose(target, [expected], atol=1e-6)


@pytest.mark.parametrize(("atoms", "low", "high"), [(2, 0, 1), (51, -10, 10), (101, 0.3, 7.1)])
def test_c51_projection_is_the_triangular_kernel_of_the_paper(atoms, low, high):
    rng, support = np.random.default_rng(0), np.linspace(low, high, atoms)
    rewards = np.concatenate([support, rng.normal(0, high, 50)])
    discounts = np.concatenate([np.zeros(atoms), rng.choice([0, 1, -1, 0.9, -0.9], 50)])
    probabilities = rng.dirichlet(np.ones(atoms), (len(rewards), 3))
    policy = rng.dirichlet(np.ones(3), len(rewards))
    target = c51(atoms, low, high).target(t(np.log(probabilities)), t(policy), t(rewards), t(discounts))
    for row, found in enumerate(target):
        moved = np.clip(rewards[row] + discounts[row] * support, low, high)
        shares = np.clip(1 - abs(moved - support[:, None]) / (support[1] - support[0]), 0, 1)
        np.testing.assert_allclose(found, shares @ (policy[row] @ probabilities[row]), atol=5e-5)
    np.testing.assert_allclose(target.sum(1), 1, atol=1e-5)


def test_c51_mean_loss_and_priority():
    head, logits = c51(3, 0, 4), t([[0.5, 0.25, 0.25]]).log() + 3
    assert head.mean(logits).item() == pytest.approx(1.5)
    loss, error = head.loss(logits, t([[0, 0.5, 0.5]]), None)
    assert [loss.item(), error.item()] == pytest.approx([math.log(2)] * 2)


def test_c51_passes_a_nan_on_to_the_loss():
    head, logits = c51(), torch.zeros(1, 1, 5)
    target = head.target(logits, t([[1]]), t([math.nan]), t([1]))
    assert head.loss(logits[0], target, None)[0].isnan().all()


@pytest.mark.parametrize(
    ("kappa", "expected"),
    [
        # Estimates 0 and 1 at fractions 1/4 and 3/4 miss the targets by (0.5, 3) and (-0.5, 2).
        (0, (0.25 * 0.5 + 0.25 * 3 + 0.25 * 0.5 + 0.75 * 2) / 2),
        (1, (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 2),
        (2, (0.25 * 0.0625 + 0.25 * 2 + 0.25 * 0.0625 + 0.75 * 1) / 2),
    ],
)
def test_quantile_loss_by_hand(kappa, expected):
    head = heads.Quantile(quantiles=2, kappa=kappa)
    loss, error = head.loss(t([[0, 1]]), t([[0.5, 3]]), None)
    assert [loss.item(), error.item()] == pytest.approx([expected, expected / 2])


@pytest.mark.parametrize("kappa", [0, 0.3, 1])
def test_iqn_loss_and_gradient_match_a_loop(kappa):
    rng = np.random.default_rng(0)
    estimates, targets, fractions = rng.normal(size=(4, 3)), rng.normal(size=(4, 5)), rng.random((4, 3))
    losses, slopes = np.zeros(4), np.zeros((4, 3))
    for row, i, j in np.ndindex(4, 3, 5):
        miss = targets[row, j] - estimates[row, i]
        weight, near = abs(fractions[row, i] - (miss < 0)) / 5, abs(miss) < kappa
        losses[row] += weight * (miss**2 / (2 * kappa) if near else abs(miss) - kappa / 2)
        slopes[row, i] -= weight * (miss / kappa if near else np.sign(miss))
    taken = t(estimates).requires_grad_()
    loss, _ = heads.Iqn(kappa=kappa).loss(taken, t(targets), t(fractions))
    np.testing.assert_allclose(loss.detach(), losses, atol=1e-5)
    np.testing.assert_allclose(torch.autograd.grad(loss.sum(), taken)[0], slopes, atol=1e-5)


def test_quantile_target_averages_each_quantile_over_the_policy():
    head = heads.Quantile(quantiles=2)
    target = head.target(t([[[0, 4], [4, 12]]] * 2), t([[0.75, 0.25], [0, 1]]), t([1, 2]), t([0.5, -1]))
    assert target.tolist() == [[1.5, 4], [-2, -10]]


def test_iqn_trains_on_uniform_fractions_and_acts_on_midpoints():
    head = heads.Iqn(samples=3, quantiles=4)
    assert head.fractions(7, None).tolist() == [[0.125, 0.375, 0.625, 0.875]]
    drawn, levels = head.fractions(4000, np.random.default_rng(0)), [0, 0.25, 0.5, 0.75, 1]
    np.testing.assert_allclose(np.quantile(drawn, levels, axis=0).T, [levels] * 3, atol=0.03)


def test_hl_gauss_spreads_a_clamped_target_as_a_truncated_normal():
    head = make_learner(head={"kind": "hl_gauss", "atoms": 8, "v_min": -1, "v_max": 3}).online.head
    target = head.target_with_mean(torch.tensor([0.3, 50.0]), None, None, None, None)
    for found, mean in zip(target, (0.3, 3.0), strict=True):
        normal = truncnorm((-1 - mean) / 0.375, (3 - mean) / 0.375, mean, 0.375)
        np.testing.assert_allclose(found, np.diff(normal.cdf(np.linspace(-1, 3, 9))), atol=1e-6)
    loss, error = head.loss(torch.zeros(2, 8), target, None)
    np.testing.assert_allclose(loss, np.log(8), rtol=1e-6)
    assert error[0].item() == pytest.approx(1 - 0.3, abs=2e-3)
