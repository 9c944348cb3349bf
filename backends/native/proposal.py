"""A law that is learnt to resemble the posterior of the variances' coordinates, and from which moves are proposed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from hdlang.arrays import Array

KNOTS = np.linspace(-2.25, 2.25, 7)
GAP = KNOTS[1] - KNOTS[0]
STRAIGHT = 4.0  # the draws that a straight line counts for, between two knots
NARROWEST = 0.1  # the most that one fit may shrink a coordinate's spread


@dataclass(frozen=True)
class Proposal:
    """Independent Student scores are mixed by `root`, and each result is bent through its row of `quantiles`.

    The bends follow skew and shoulders. Student tails are heavier than the posterior's, which are exponential at worst.
    """

    quantiles: Array
    root: Array

    @property
    def size(self) -> int:
        return len(self.root)

    @property
    def df(self) -> float:
        """Each coordinate's heavy tails cost some acceptance, so many coordinates get lighter ones."""
        return min(4.0 + self.size, 15.0)

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, int]) -> Array:
        return rng.standard_t(self.df, shape)

    def place(self, scores: Array) -> tuple[Array, Array]:
        """A batch of points, and the log of the Jacobian of each."""
        position = (scores @ self.root - KNOTS[0]) / GAP
        piece, each = np.minimum(np.maximum(position, 0), len(KNOTS) - 2).astype(int), np.arange(self.size)
        start = self.quantiles[each, piece]
        rise = self.quantiles[each, piece + 1] - start
        return start + (position - piece) * rise, np.log(rise).sum(axis=-1)

    def log_density(self, scores: Array) -> Array:
        return -(self.df + 1) / 2 * np.log1p(scores**2 / self.df).sum(axis=-1)

    def scores(self, points: Array) -> Array:
        return np.linalg.solve(self.root, _straightened(self.quantiles, points).T).T

    def widened(self, factor: float) -> Proposal:
        middle = self.quantiles[:, len(KNOTS) // 2, None]
        return Proposal(middle + factor * (self.quantiles - middle), self.root)

    def refit(self, points: Array, weights: Array, count: float) -> Proposal:
        """To weighted points that are worth `count` independent ones. What they cannot support stays plain."""
        weights, levels = weights / weights.sum(), special.stdtr(self.df, KNOTS)
        seen = np.quantile(points, levels, axis=0, weights=weights, method="inverted_cdf").T
        spread = np.sqrt(weights @ (points - weights @ points) ** 2)
        spread = np.maximum(spread, NARROWEST * np.diff(self.quantiles).mean(axis=1) / GAP)
        support = count * np.diff(levels)
        rises = (support * np.diff(seen) + STRAIGHT * GAP * spread[:, None]) / (support + STRAIGHT)
        quantiles = np.cumsum(np.column_stack([np.zeros(self.size), rises]), axis=1)
        quantiles += (seen - quantiles)[:, len(KNOTS) // 2, None]
        mixed = _straightened(quantiles, points)
        mixed -= weights @ mixed
        covariance = (mixed.T * weights) @ mixed + 1e-9 * np.eye(self.size)
        correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        correlation *= correlation**2 / (correlation**2 + 1 / count)
        np.fill_diagonal(correlation, 1)
        values, vectors = np.linalg.eigh(correlation)
        return Proposal(quantiles, vectors * np.sqrt(np.maximum(values, 1 / (count + 1))) @ vectors.T)


def standard_proposal(size: int) -> Proposal:
    return Proposal(np.tile(KNOTS, (size, 1)), np.eye(size))


def _straightened(quantiles: Array, points: Array) -> Array:
    piece, each = (points[..., None] > quantiles[:, 1:-1]).sum(axis=-1), np.arange(len(quantiles))
    start = quantiles[each, piece]
    return KNOTS[piece] + GAP * (points - start) / (quantiles[each, piece + 1] - start)
