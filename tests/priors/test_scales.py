import numpy as np
import pytest
from scipy import integrate, special, stats

from hdlang.errors import Source
from hdlang.spec.model import read_model

SMOOTH_AREA = integrate.quad(lambda sd: special.expit(20 * np.log(2) * (1 - sd / 2)), 0, 20)[0]
DENSITIES = {
    "sd[eps] ~ pc(2, 0.01)": stats.expon(scale=2 / np.log(100)).pdf,
    "sd[eps] ~ pc(median=2)": stats.expon(scale=2 / np.log(2)).pdf,
    "sd[eps] ~ pc(mean=1/2)": stats.expon(scale=0.5).pdf,
    "sd[eps] ~ half_normal(2)": stats.halfnorm(scale=2).pdf,
    "sd[eps] ~ half_cauchy(2)": stats.halfcauchy(scale=2).pdf,
    "sd[eps] ~ half_t(3, 2)": lambda sd: 2 * stats.t(3, scale=2).pdf(sd),
    "sd[eps] ~ uniform(2)": lambda sd: special.expit(20 * np.log(2) * (1 - sd / 2)) / SMOOTH_AREA,
    "var[eps] ~ inv_gamma(3, 2)": lambda sd: 2 * sd * stats.invgamma(3, scale=2).pdf(sd**2),
    "sd[eps] ~ jeffreys": lambda sd: 1 / sd,
    "sd[eps] ~ flat": np.ones_like,
    "var[eps] ~ flat": lambda sd: sd,
}


@pytest.mark.parametrize(("text", "density"), DENSITIES.items(), ids=DENSITIES)
def test_densities_and_quantiles(text, density):
    prior = read_model(Source(f"y ~ 1; prior: {text}")).formulas[0].trees[0].prior.prior
    sd = np.array([0.2, 0.7, 1.9, 3])
    assert np.ptp(prior.log_density(2 * np.log(sd)) - np.log(density(sd) * sd)) < 1e-10
    for p in (0.05, 0.5, 0.95) if prior.proper else ():
        assert integrate.quad(density, 0, prior.quantile(p))[0] == pytest.approx(p)
