"""Families for events and counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from hdlang.arrays import Array, Tensor
from hdlang.families.base import Etas, Family
from hdlang.families.links import PROBABILITY_LINKS, exp

LARGEST_RATE = 1e18  # NumPy draws no Poisson beyond this, where its noise is below a billionth


@dataclass(frozen=True)
class Binomial(Family):
    link: str = "logit"

    name = "binomial"
    first = "p"
    options = ("trials", "link")
    support = "a whole number from 0 to the number of trials"

    def kernel(self, y: Tensor, trials: Tensor, eta: Etas) -> Tensor:
        success, failure = PROBABILITY_LINKS[self.link].logs(eta["p"])
        return y * success + (trials - y) * failure

    def constant(self, y: Array, trials: Array) -> Array | float:
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def score(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        success, failure = PROBABILITY_LINKS[self.link].slopes(eta["p"])
        return {"p": y * success + (trials - y) * failure}

    def information(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        success, failure = PROBABILITY_LINKS[self.link].slopes(eta["p"])
        return {"p": -trials * success * failure}

    def mean(self, trials: Array, eta: Etas) -> Array:
        return trials * self.value("p", eta)

    def draw(self, rng: np.random.Generator, trials: Array, eta: Etas) -> Array:
        return rng.binomial(np.asarray(trials, dtype=np.int64), self.value("p", eta))

    def intercept(self, y: Array, trials: Array, offset: Array) -> float:
        if not trials.any():
            return 0.0
        events = np.clip(y.sum(), 0.5, trials.sum() - 0.5)
        # Spread the half event over the rows, so that each stays between none and all.
        y = y if events == y.sum() else trials * events / trials.sum()
        reach = np.abs(offset).max() + 50
        return brentq(lambda m: self.score(y, trials, {"p": m + offset})["p"].sum(), -reach, reach, maxiter=500)

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y > trials) | (y != np.round(y))

    def open_ends(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return y == 0, y == trials


@dataclass(frozen=True)
class Bernoulli(Binomial):
    name = "bernoulli"
    options = ("success", "link")
    support = "0 or 1"


@dataclass(frozen=True)
class Poisson(Family):
    link: str = "log"

    name = "poisson"
    support = "a whole number, 0 or more"

    def kernel(self, y: Tensor, trials: Tensor, eta: Etas) -> Tensor:
        return y * eta["mu"] - exp(eta["mu"])

    def constant(self, y: Array, trials: Array) -> Array | float:
        return -gammaln(y + 1)

    def score(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        return {"mu": y - exp(eta["mu"])}

    def information(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        return {"mu": exp(eta["mu"])}

    def draw(self, rng: np.random.Generator, trials: Array, eta: Etas) -> Array:
        return draw_poisson(rng, exp(eta["mu"]))

    def intercept(self, y: Array, trials: Array, offset: Array) -> float:
        return float(np.log(max(y.sum(), 0.5)) - logsumexp(offset))

    def impossible(self, y: Array, trials: Array) -> Array:
        return (y < 0) | (y != np.round(y))

    def open_ends(self, y: Array, trials: Array) -> tuple[Array, Array]:
        return y == 0, np.zeros(len(y), dtype=bool)


def draw_poisson(rng: np.random.Generator, rate: Array) -> Array:
    return np.where(rate < LARGEST_RATE, rng.poisson(np.minimum(rate, LARGEST_RATE)), rate)
