"""Every backend against posteriors that are known without it."""

import runpy

import numpy as np
import pytest
from scipy import special, stats

import hdlang as hd
from tests.helpers import assert_mean, frame, model

REFERENCE = (
    "earnings eight_schools grid_forest grid_parsimonious grid_simpson_all kidiq latin neonatal penicillin "
    "scotland_bym2 wave_gap_expanded wave_ignorant wave_independent wave_pc wheat"
).split(" ")
# Each program takes most of a minute to build. test_stan_density.py has every way of sampling, and
# check_reference.py runs every case on any backend.
FOR_STAN = ["latin", "scotland_bym2"]
FOR_NUMPYRO = [name for name in REFERENCE if name not in ("neonatal", "wheat")]  # which take NUTS a minute each
CASES = {"native": REFERENCE, "numpyro": FOR_NUMPYRO, "stan": FOR_STAN}


def test_least_squares(backend):
    data = frame(20)
    fit = model("y ~ x; prior: coef[*] ~ flat; prior: sd[eps] ~ jeffreys", data).fit(backend=backend, ess=2000, seed=1)
    line = stats.linregress(data.x, data.y)
    squares = np.sum((data.y - line.intercept - line.slope * data.x) ** 2)
    for p in (0.1, 0.5, 0.9):
        assert_mean(1.0 * (fit["coef[x]"] < stats.t(18, line.slope, line.stderr).ppf(p)), p)
        assert_mean(1.0 * (fit["sd[eps]"] ** 2 < stats.invgamma(9, scale=squares / 2).ppf(p)), p)


def test_a_poisson_mixed_model_by_quadrature(backend):
    counts = np.array([0, 1, 1, 2, 5, 9, 0, 3])
    text = "y ~ iid(); family: poisson; prior: coef[*] ~ normal(0, 1); prior: sd[u] ~ half_normal(1)"
    fit = hd.fit(text, {"y": counts}, backend=backend, ess=2000, seed=1)
    mean, sd = np.meshgrid(np.linspace(-3, 4, 141), np.linspace(0.0125, 3.9875, 160))
    z = np.linspace(-6, 6, 241)
    rates = np.exp(mean[..., None] + sd[..., None] * z)
    evidence = sum(np.log(stats.poisson.pmf(count, rates) @ stats.norm.pdf(z)) for count in counts)
    weights = special.softmax(evidence - mean**2 / 2 - sd**2 / 2)
    assert_mean(fit["coef[intercept]"], np.sum(weights * mean))
    assert_mean(fit["sd[u]"], np.sum(weights * sd))
    assert_mean(1.0 * (fit["sd[u]"] < 0.5), weights[sd < 0.5].sum())


def test_known_standard_errors_and_no_variance(backend):
    data = frame()
    fit = model("y ~ 1; family: gaussian(se=z); prior: coef[*] ~ flat", data).fit(backend=backend, seed=1)
    mean, variance = np.average(data.y, weights=data.z**-2), 1 / np.sum(data.z**-2)
    assert_mean(fit["coef[intercept]"], mean)
    assert_mean((fit["coef[intercept]"] - mean) ** 2, variance)


def test_a_seed_gives_the_same_draws(backend):
    bound = model("y ~ x + iid(g) + rw2(t)")
    first, again, other = (bound.fit(backend=backend, seed=seed)["coef[x]"] for seed in (5, 5, 6))
    np.testing.assert_array_equal(first, again)
    assert first[0, 0] != other[0, 0]
    assert first[0, 0] != first[1, 0]


@pytest.mark.parametrize(
    ("backend", "name"),
    [(backend, name) for backend, names in CASES.items() for name in names],
    indirect=["backend"],
)
def test_reference(backend, name, shared):
    """A fit converges only if at most 0.1% of its transitions diverged."""
    assert runpy.run_path(str(shared / "check_reference.py"))["check"](shared / "reference" / name, backend, 1) == []
