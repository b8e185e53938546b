import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm
from sklearn.gaussian_process.kernels import Matern

from rlrun.envs.search.models.acquisition import log_expected_improvement
from rlrun.envs.search.models.gaussian_process import GaussianProcess, affordable
from rlrun.envs.search.models.importance import importance


def fitted(categories=(0, 0, 0)):
    rng = np.random.default_rng(0)
    points = rng.random((25, 3))
    points[:, 2] = (points[:, 2] > 0.5) / 2 + 0.25 if categories[2] else points[:, 2]
    model = GaussianProcess(list(categories))
    model.fit(points, 100 - np.exp(np.square(points - 0.4).sum(1)) + rng.random(25) / 100, 5)
    return model, rng


def test_the_gradient_of_the_posterior_agrees_with_finite_differences():
    model, _ = fitted((0, 0, 2))
    numeric = approx_fprime(model._logs, lambda logs: model._loss(logs)[0], 1e-6)
    np.testing.assert_allclose(model._loss(model._logs)[1], numeric, atol=1e-3)


def test_predictions_agree_with_the_textbook_formulas_on_scikit_learns_kernels():
    model, rng = fitted()
    found, new = model._kernel, rng.random((6, 3))

    def kernel(one, other):
        own = (
            Matern(scale, nu=2.5)(one[:, [axis]], other[:, [axis]])
            for axis, scale in enumerate(found.own_scales)
        )
        return Matern(found.scales, nu=2.5)(one, other) + sum(map(np.multiply, found.own_variances, own))

    known, values = kernel(model.points, model.points), model._warp(found.offsets)[0]
    inverse = np.linalg.inv(known + np.eye(25) * known[0, 0] * found.noise)
    mean, cross = inverse.sum(0) @ values / inverse.sum(), kernel(new, model.points)
    scale = (values - mean) @ inverse @ (values - mean) / 25
    means, deviations = model.predict(new)
    np.testing.assert_allclose(means, mean + cross @ inverse @ (values - mean), rtol=1e-6)
    np.testing.assert_allclose(
        deviations**2, scale * (known[0, 0] - np.diag(cross @ inverse @ cross.T)), rtol=1e-5
    )
    np.testing.assert_allclose(model.values(model.points), model.rewards, atol=0.03)


def test_a_running_trial_removes_the_doubt_at_its_point_until_it_is_forgotten():
    model, _ = fitted()
    corner = np.ones((1, 3))
    mean, deviation = before = model.predict(corner)
    model.believe(corner)
    assert model.predict(corner)[0] == pytest.approx(mean) and model.predict(corner)[1] < deviation / 2
    model.believe(corner[:0])
    np.testing.assert_array_equal(model.predict(corner), before)


def test_the_expected_improvement_is_right_and_does_not_underflow():
    z = np.array([-6, -1, 0, 2, 50.0])
    found = log_expected_improvement(1 + 3 * z, np.full(5, 3), 1)
    np.testing.assert_allclose(found, np.log(3 * (z * norm.cdf(z) + norm.pdf(z))), rtol=1e-9)
    far = log_expected_improvement(np.array([-100.0]), np.ones(1), 0)
    assert far == pytest.approx(norm.logpdf(100) - 2 * np.log(100), abs=1e-3)


def test_of_many_trials_the_best_and_the_worst_are_kept():
    kept = affordable(np.zeros((1000, 4)), -np.arange(1000.0))
    assert len(set(kept)) == 256 and {*range(128), 999} <= set(kept)


def test_importance_is_each_parameters_share_of_the_variance():
    points = np.random.default_rng(0).random((60, 3))
    shares = importance(points, points @ [2, 1, 0], [0, 0, 0], lambda points: points)
    assert shares == pytest.approx([0.8, 0.2, 0], abs=0.05)
    assert importance(points, np.ones(60), [0, 0, 0], lambda points: points) is None
