"""Each mode of the variances gets its mass, by quadrature that shares no code with the search or the jumps."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import hdlang as hd
from hdlang.inference.modes import jumps, search, walls
from hdlang.inference.modes.climb import Climber
from hdlang.inference.modes.search import find_modes
from hdlang.inference.target.latent import stack
from tests.helpers import assert_mean, blocks_of, fixed_of, forced, response_of, row_covariance

ROWS = np.arange(48)
NOISE = "prior: sd[eps] ~ half_normal(1); prior: coef[*] ~ normal(0, 2); prior: coef[intercept] ~ normal(0, 2)"
LOG_NOISES = np.arange(-5, 1, 0.05)


def gaussian_posterior(bound, scale, logs):
    """Over a grid of each term's log variance, under half-normal priors, with the noise summed out."""
    ir = bound.ir
    fixed = fixed_of(ir)
    design = fixed.design @ fixed.basis * fixed.sd
    kernels, heights = list(map(row_covariance, blocks_of(ir))), []
    for point in product(logs, repeat=len(kernels)):
        values, vectors = np.linalg.eigh(design @ design.T + np.tensordot(np.exp(point), kernels, 1))
        spectrum = values + np.exp(LOG_NOISES)[:, None]
        likelihood = -(np.log(spectrum) + (response_of(ir) @ vectors) ** 2 / spectrum).sum(axis=1) / 2
        prior = sum(each - np.exp(each) / scale**2 for each in point) / 2
        heights.append(prior + special.logsumexp(likelihood + (LOG_NOISES - np.exp(LOG_NOISES)) / 2))
    return special.softmax(heights).reshape([len(logs)] * len(kernels))


def modes_visited(fit):
    return len(np.unique(fit.draws.stats["mode"]))


@pytest.fixture(scope="module")
def one_smooth():
    """And the probability that the curve's variance is above e."""
    y = np.sin(ROWS * 0.7) + np.random.default_rng(0).normal(0, 0.25, 48)
    bound = hd.Model(f"y ~ rw2(t); prior: sd[u] ~ half_normal(0.8); {NOISE}", {"t": ROWS, "y": y})
    logs = np.arange(-24.95, 8, 0.1)
    mass = gaussian_posterior(bound, 0.8, logs)[logs > 1].sum()
    assert 0.1 < mass < 0.9
    return bound, mass


def test_a_curve_and_its_absence_get_their_masses(one_smooth, backend):
    bound, mass = one_smooth
    fit = bound.fit(backend=backend, ess=3000, seed=1)
    assert (fit.converged, modes_visited(fit)) == (True, 2)
    assert_mean(1.0 * (fit["sd[u]"] ** 2 > np.e), mass)


def test_poor_walls_maps_and_masses_are_slower_and_never_wrong(one_smooth, monkeypatch):
    bound, mass = one_smooth
    learn = jumps.Jumps.learn
    monkeypatch.setattr(jumps.Jumps, "learn", lambda self, mode, points: learn(self, mode, points * (1 + mode / 10)))
    monkeypatch.setattr(search, "draw_walls", lambda modes, _: walls.draw_walls(modes, {0: [], 1: [0.0]}))
    monkeypatch.setattr(Climber, "log_mass", lambda self: self.state.point[1] / 3)
    assert_mean(1.0 * (bound.fit(ess=3000, seed=1)["sd[u]"] ** 2 > np.e), mass)


def test_two_smooths_in_doubt_get_each_combinations_mass():
    rng = np.random.default_rng(0)
    a, b = np.tile(np.arange(24), 3), rng.permutation(72) % 24
    y = np.sin(a * 1.3) + np.sin(b * 1.3) + rng.normal(0, 0.5, 72)
    priors = "prior: sd[u] ~ half_normal(1.8); prior: sd[w] ~ half_normal(1.8)"
    bound = hd.Model(f"y ~ rw2(a) + rw2(b); {priors}; {NOISE}", {"a": a, "b": b, "y": y})
    logs = np.arange(-19.85, 6, 0.3)
    masses = gaussian_posterior(bound, 1.8, logs)
    fit = bound.fit(ess=3000, seed=1)
    assert fit.converged
    assert modes_visited(fit) > 2
    for first, second in product((False, True), repeat=2):
        inside = ((fit["sd[u]"] ** 2 > np.exp(-0.5)) == first) & ((fit["sd[w]"] ** 2 > np.exp(-0.5)) == second)
        assert_mean(1.0 * inside, masses[(logs > -0.5) == first][:, (logs > -0.5) == second].sum())


@pytest.mark.parametrize("backend", ["native", "numpyro"])
def test_counts_under_a_spike_and_a_slab(backend):
    counts = np.array([0, 0, 1, 1, 2, 2, 3, 7, 9])
    logs, scores = np.arange(-18, 6, 0.02), np.linspace(-7, 7, 1401)
    rates = 2 * np.exp(np.minimum(np.outer(np.exp(logs / 2), scores), 20))
    likelihood = sum(np.log(stats.poisson.pmf(count, rates) @ stats.norm.pdf(scores)) for count in counts)
    weights = special.softmax(likelihood + stats.invgamma.logpdf(np.exp(logs), 0.4, scale=1e-5) + logs)
    text = "y ~ 0 + offset(log(E)) + iid(); family: poisson; prior: var[u] ~ inv_gamma(0.4, 1e-5)"
    fit = hd.fit(text, {"y": counts, "E": np.full(9, 2)}, backend=backend, ess=3000, seed=1)
    assert (fit.converged, modes_visited(fit)) == (True, 2)
    assert 0.1 < weights[logs > -5].sum() < 0.9
    assert_mean(1.0 * (fit["sd[u]"] ** 2 > np.exp(-5)), weights[logs > -5].sum())


def test_a_model_too_wide_to_factor_still_gets_its_masses():
    rng = np.random.default_rng(0)
    y = np.sin(ROWS * 0.7) + rng.normal(0, 0.25, 48)
    priors = "prior: sd[u] ~ half_normal(0.8); prior: sd[w] ~ half_normal(0.8)"
    bound = hd.Model(f"y ~ rw2(t) + iid(g); {priors}; {NOISE}", {"t": ROWS, "g": ROWS % 4, "y": y})
    logs = np.arange(-19.85, 6, 0.3)
    with forced("grouped"):
        assert find_modes(bound.ir, stack(bound.ir)).latent.grouped
        fit = bound.fit(ess=1000, seed=1)
    assert modes_visited(fit) == 2
    assert_mean(1.0 * (fit["sd[u]"] ** 2 > np.e), gaussian_posterior(bound, 0.8, logs)[logs > 1].sum())


def test_a_fit_with_several_modes_repeats_saves_and_predicts(one_smooth, tmp_path):
    fit = one_smooth[0].fit(seed=5)
    fit.save(tmp_path / "fit.nc")
    again = hd.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(again.idata.sample_stats["mode"], one_smooth[0].fit(seed=5).draws.stats["mode"])
    np.testing.assert_array_equal(again.predict(kind="mean"), fit.predict(kind="mean"))


def test_an_exported_program_warns_of_the_other_mode(one_smooth):
    with pytest.warns(hd.ConvergenceWarning, match="2 modes"):
        assert "wall" not in one_smooth[0].stan_code()


def test_too_many_modes_are_refused(one_smooth, monkeypatch):
    monkeypatch.setattr(search, "MOST_MODES", 1)
    with pytest.raises(hd.BackendError, match="wider priors"):
        one_smooth[0].fit(seed=1)


def test_the_noise_has_two_modes_where_a_coefficients_prior_is_at_odds_with_the_data():
    y = np.random.default_rng(0).normal(8, 0.1, 30)
    variances = np.exp(logs := np.arange(-8, 8, 0.01))
    heights = stats.norm.logpdf(y.mean(), 0, np.sqrt(0.25 + variances / 30)) - 29 * logs / 2 - 15 * y.var() / variances
    weights = special.softmax(heights + stats.expon.logpdf(np.sqrt(variances), scale=3) + logs / 2)
    fit = hd.fit("y ~ 1; prior: coef[*] ~ normal(0, 0.5); prior: sd[eps] ~ pc(mean=3)", {"y": y}, ess=3000, seed=1)
    assert 0.02 < weights[logs > 0].sum() < 0.98
    assert_mean(1.0 * (fit["sd[eps]"] > 1), weights[logs > 0].sum())
