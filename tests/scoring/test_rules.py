import numpy as np
import pytest
from scipy import special, stats

from hdlang.scoring.rules import crps_and_interval, kernel_log_score

EVEN = (np.arange(200_000) + 0.5) / 200_000


@pytest.mark.parametrize(("mean", "variance", "expected"), [(0, 0.3, 0.7056), (0, 3, 0.6289), (2, 1, 0.6024)])
def test_the_normal_crps(mean, variance, expected):
    law = stats.norm(mean, np.sqrt(variance))
    scores = crps_and_interval(law.ppf(EVEN)[None], np.ones(1), 0.9)
    assert scores["crps"][0] == pytest.approx(expected, abs=5e-5)
    assert scores["width"][0] == pytest.approx(np.ptp(law.interval(0.9)), rel=1e-4)
    assert scores["coverage"][0] == (variance != 0.3)
    assert kernel_log_score(law.ppf(EVEN)[None], np.ones(1))[0] == pytest.approx(-law.logpdf(1), abs=0.02)


@pytest.mark.parametrize("seen", [0, 3, 11])
def test_the_poisson_crps(seen):
    law = stats.poisson(4)
    exact = (seen - 4) * (2 * law.cdf(seen) - 1) + 8 * law.pmf(seen) - 4 * (special.i0e(8) + special.i1e(8))
    assert crps_and_interval(law.ppf(EVEN)[None], np.array([seen]), 0.9)["crps"][0] == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_sorting_gives_the_sum_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    draws, seen = np.round(rng.standard_t(3, (6, 40)), 1) + 1e6, rng.normal(size=6) + 1e6
    for weights in (None, rng.dirichlet(np.ones(40), 6)):
        each = np.full((6, 40), 1 / 40) if weights is None else weights
        pairs = np.einsum("ri,rj,rij->r", each, each, np.abs(draws[:, None] - draws[..., None]))
        exact = (each * np.abs(draws - seen[:, None])).sum(axis=1) - pairs / (1 - (each**2).sum(axis=1)) / 2
        np.testing.assert_allclose(crps_and_interval(draws, seen, 0.9, weights)["crps"], exact, atol=1e-9)
