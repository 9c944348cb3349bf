"""Run-length control, on chains whose mixing is set by hand."""

import numpy as np
import pytest
from scipy import signal, stats

import hdlang as hd
from hdlang.sampling import run
from hdlang.sampling.draws import Draws
from hdlang.sampling.progress import Progress
from tests.helpers import assert_mean, covariance, model

MODEL = model("y ~ iid(g)")


class Chains:
    """One effect has autocorrelation `rho`. Transitions diverge until the steps are shortened `rough` times."""

    warmup = 0

    def __init__(self, rho=0.0, rough=0, apart=0.0):
        self.rho, self.rough, self.apart = rho, rough, apart
        self.rng, self.state = np.random.default_rng(0), np.zeros((4, 1))

    def warm_up(self, tick):
        tick(0)

    def draw(self, count, tick):
        latent = self.rng.normal(size=(4, count, 6))
        latent[..., 3], self.state = signal.lfilter([1], [1, -self.rho], latent[..., 3], zi=self.state)
        latent[0, :, 3] += self.apart
        diverging = self.rng.random((4, count)) < 0.02 * (self.rough > 0)
        return Draws(self.rng.normal(size=(4, count, 3)), latent[..., :0], latent, {"diverging": diverging})

    def shorten_steps(self):
        self.rough -= 1


def drive(chains, max_draws=None):
    settings = run.make_settings(400, 4, 1, max_draws)
    draws, *outcome = run.run_chains(chains, MODEL.lowered.layout, 6, settings, Progress(False), 0)
    return draws, run.Run("test", False, settings, *outcome)


def test_it_runs_until_the_slowest_effect_has_converged():
    _, result = drive(Chains(rho=0.95))
    assert result.converged
    assert result.verdict.ess_label == "effect[iid(g)][c]"
    assert 2500 < result.iterations < 10_000


def test_divergences_shorten_the_steps_and_their_draws_are_dropped():
    chains = Chains(rough=2)
    draws, result = drive(chains)
    assert (result.converged, chains.rough, draws.divergences) == (True, 0, 0)
    assert "diverged" in drive(Chains(rough=99))[1].words()


def test_it_stops_at_its_budget_and_says_what_to_try():
    draws, result = drive(Chains(apart=3), max_draws=900)
    assert (result.converged, draws.shape) == (False, (4, 900))
    assert all(words in result.words() for words in ("NOT converged", "effect[iid(g)][c] has an R-hat", "--max-draws"))


def test_long_runs_are_thinned(monkeypatch):
    monkeypatch.setattr(run, "MOST_STORED", 20_000)
    draws, result = drive(Chains(rho=0.95))
    assert result.converged
    assert draws.latent.size <= 20_000 < 24 * result.iterations


@pytest.mark.parametrize(
    "options", [{"ess": 0}, {"chains": 1.5}, {"seed": -1}, {"max_draws": 2}, {"backend": "numpyr"}]
)
def test_bad_settings(options):
    with pytest.raises(hd.HdlangError, match=next(iter(options))):
        MODEL.fit(**options)


def test_prior_draws_follow_the_prior():
    bound = model("y ~ x + rw2(t) + iid(g); tree: eps | (x | ignorant(u, w)) as b; prior: sd[total] ~ half_normal(2)")
    fit = bound.fit(prior_only=True, seed=1)
    laws = {
        "sd[total]": stats.halfnorm(scale=2),
        "share[u]": stats.uniform(),
        "share[ignorant(rw2(t), iid(g))]": stats.beta(0.5, 1),
    }
    assert fit.converged
    for label, law in laws.items():
        assert stats.kstest(fit[label].ravel(), law.cdf).pvalue > 1e-4
    assert_mean(1.0 * (fit["share[b]"] < 0.25), 0.5)
    standard = (fit["effect[rw2(t)]"] / fit["sd[u]"][..., None]).reshape(-1, 12)
    np.testing.assert_allclose(np.cov(standard.T), covariance(bound.ir.blocks[1]), atol=0.3)
