"""Families for measurements."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hdlang.arrays import Array, Tensor
from hdlang.families.base import Etas, Family
from hdlang.families.links import exp


@dataclass(frozen=True)
class Gaussian(Family):
    link: str = "identity"

    name = "gaussian"
    others = {"sigma": "log"}
    options = ("se",)
    has_residual = True
    conjugate = True

    def kernel(self, y: Tensor, trials: Tensor, eta: Etas) -> Tensor:
        return -eta["sigma"] - ((y - eta["mu"]) * exp(-eta["sigma"])) ** 2 / 2

    def constant(self, y: Array, trials: Array) -> Array | float:
        return -np.log(2 * np.pi) / 2

    def score(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        precision = exp(-eta["sigma"])
        standard = (y - eta["mu"]) * precision
        return {"mu": standard * precision, "sigma": standard**2 - 1}

    def information(self, y: Array, trials: Array, eta: Etas) -> dict[str, Array]:
        return {"mu": np.ones(len(y)) * exp(-2 * eta["sigma"]), "sigma": np.full(len(y), 2.0)}

    def draw(self, rng: np.random.Generator, trials: Array, eta: Etas) -> Array:
        return np.asarray(rng.normal(eta["mu"], exp(eta["sigma"])))

    def intercept(self, y: Array, trials: Array, offset: Array) -> float:
        return float(np.mean(self.working(y) - offset))
