"""The search finds a real cycle wherever the pilot takes it for noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import hdlang as hd
from hdlang.inference.modes.laplace import Laplace
from hdlang.inference.modes.leaves import LeafCoordinates
from hdlang.inference.modes.search import find_modes
from hdlang.inference.target.basins import whole_space
from hdlang.inference.target.latent import stack
from hdlang.ir.prior import draw_log_variances
from hdlang.priors.correlations import Autoregression, Lkj
from tests.helpers import blocks_of, fixed_of, model, piloted, response_of, row_covariance

DAYS = np.arange(240)
CYCLE = np.sin(2 * np.pi * DAYS / 24)
RNG = np.random.default_rng(0)
DATA = {
    "t": DAYS,
    "x": (X := RNG.uniform(size=240)),
    "g": DAYS % 7,
    "y": (Y := RNG.normal(CYCLE, 0.2)),
    "both": Y + np.sin(50 * X),
    "count": RNG.poisson(np.exp(2 + CYCLE)),
    "cost": RNG.gamma(20, np.exp(CYCLE)),
}


@pytest.mark.parametrize(
    "text",
    [
        "y ~ rw2(t)",
        "y ~ ps(t, knots=50)",
        "y ~ t + rw2(t); tree: eps | t | u",
        "y ~ t + rw2(t); tree: eps | equal(t, u)",
        "y ~ rw2(t) + ps(x) + (1 + x | g)",
        "both ~ rw2(t) + rw2(x)",
        "y ~ rw2(t); sigma ~ x",
        "y ~ rw2(t); family: student",
        "count ~ rw2(t) + iid(); family: poisson",
        "count ~ rw2(t); family: negbin",
        "cost ~ rw2(t); family: gamma",
    ],
)
def test_a_fast_cycle_is_not_noise(text):
    fit = hd.fit(text, DATA, seed=1)
    curve = fit.effect("u")["mean"]
    assert fit.converged
    assert np.abs(np.interp(DAYS, curve.index, curve) - CYCLE).mean() < 0.15


def test_an_autoregression_and_a_smooth_each_get_a_mode():
    days = np.arange(365)
    y = np.random.default_rng(0).normal(np.sin(2 * np.pi * days / 30), 0.2)
    ir = hd.Model("y ~ rw2(t) + ar1(t)", {"t": days, "y": y}).ir
    pilots = find_modes(ir, stack(ir)).pilots
    assert {bool(each.freedom[blocks_of(ir)[0].node] > 40) for each in pilots} == {False, True}


@pytest.mark.parametrize("text", ["y ~ x + rw2(t) + iid(g)", "count ~ bym2(r, graph=G); family: poisson", "y ~ ar1(t)"])
def test_an_ordinary_model_has_one_mode(text):
    ir = model(text).ir
    assert [each.basin for each in find_modes(ir, stack(ir)).pilots] == [None]


def test_the_marginal_likelihood_of_a_gaussian_response_is_exact():
    ir = model("y ~ x + rw2(t) + iid(g)").ir
    laplace, fixed, gaps = Laplace(*piloted(ir)), fixed_of(ir), []
    design = fixed.design @ fixed.basis
    for point in np.random.default_rng(0).normal(0, 2, (6, 3)):
        at = laplace.variances(point[None]).row(0)
        variances = np.exp(at.log_variances)
        covariance = design * fixed.sd**2 @ design.T + variances[ir.likelihoods[0].residual] * np.eye(len(design))
        covariance += sum(variances[block.node] * row_covariance(block) for block in blocks_of(ir))
        exact = stats.multivariate_normal(design @ fixed.mean, covariance).logpdf(response_of(ir))
        gaps.append(laplace.state(at, laplace.first_state().expansion).height - at.log_prior - exact)
    assert np.ptp(gaps) < 0.01


def test_leaf_coordinates_go_both_ways_through_ties():
    text = "y ~ x + z + rw1(t) + iid(g) + iid(h); tree: eps | equal(x, ignorant(equal(z, iid(h)), iid(g)), rw1(t))"
    ir = model(text).ir
    coordinates, logs = LeafCoordinates(ir), draw_log_variances(ir.nodes, np.random.default_rng(0), 20)
    assert coordinates.size == 3
    np.testing.assert_allclose(coordinates(coordinates.points(logs))[0], logs, atol=1e-9)


@pytest.mark.parametrize("law", [Autoregression(5, 1.0), Lkj(2, 2.0), Lkj(4, 1.0)])
def test_correlations_give_back_their_coordinates(law):
    points = np.random.default_rng(0).normal(0, 1.5, (30, law.count))
    np.testing.assert_allclose(law.coordinates(law(points).values), points, atol=1e-6)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 2), st.floats(-3, 3)), max_size=6))
def test_the_basins_weights_sum_to_one(divisions):
    basins = [whole_space(3)]
    for which, node, cut in divisions:
        basins += basins.pop(which % len(basins)).divided(node, cut)
    points = np.random.default_rng(0).normal(0, 2, (50, 3))
    np.testing.assert_allclose(special.logsumexp([each.log_weight(points) for each in basins], axis=0), 0, atol=1e-9)


def test_chains_start_at_the_mode_where_the_pilot_stops_short_of_it():
    """A walk with a step for each row trades variance with the residual along a ridge."""
    rng, rows = np.random.default_rng(0), 4000
    y = np.cumsum(rng.normal(size=rows)) + rng.normal(0, 0.3, rows)
    ir = model("y ~ rw1(t)", {"y": y, "t": np.arange(rows)}).ir
    (found,) = find_modes(ir, stack(ir)).pilots
    # The differences are a moving average, whose autocovariance at lag one is minus the residual variance.
    steps = np.diff(y)
    assert np.exp(found.log_variances[ir.residuals[0]]) == pytest.approx(-np.mean(steps[1:] * steps[:-1]), abs=0.02)
