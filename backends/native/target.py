"""The exact posterior density of the variances and effects, and the Gaussian law that stands in for the effects'."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hdlang.arrays import Array, Sparse, diagonal
from hdlang.ir import IR
from hdlang.plan.coordinates import unpack
from hdlang.plan.latent import Latent
from hdlang.plan.pilot import Pilot, node_units, rounding

from .conditional import Conditional, Constraints
from .likelihoods import Precise, Rows, Sufficient
from .products import quickest
from .ranks import ranked_coordinates

VANISHED = 70.0  # a log variance this far below its unit's is as good as zero, and is held there in the likelihood
PIN = 1e-3  # the precision that holds an intrinsic field's null space, over the inverse of its variance
MOST_ROUNDING = 1e-5  # in the log likelihood
RIDGES = (1e-14, 1e-11, 1e-8, 1e-4)  # tried in turn where rounding makes the precision indefinite


class Variances(NamedTuple):
    """What a point fixes, or a batch of them. `scales` are the nodes' inverse sds, and then a one for the coefficients.
    `log_constant` normalises the effects' prior."""

    point: Array
    log_variances: Array
    correlations: Array
    weights: Array
    scales: Array
    noise: Any
    log_prior: Any
    log_constant: Any

    def row(self, place: int | Array) -> Variances:
        return Variances(*[each[place] for each in self])


@dataclass(frozen=True)
class Guide:
    """A quadratic in place of the log likelihood: `(2 linear' x - x' H x) / 2`, with H's values as `curvature`.

    The first predictor's part is at a residual variance of one.
    """

    curvature: Array
    linear: Array


class Target:
    """Effects are taken about `centre`, so that a response far from zero loses no digits."""

    def __init__(self, ir: IR, latent: Latent, pilot: Pilot) -> None:
        (self.coordinates, self.bent), self.residual = ranked_coordinates(ir, pilot), ir.residual
        self.laws, self.copies = [each.law for each in ir.correlations], [each.copies for each in ir.correlations]
        self.size = self.coordinates.size + sum(law.count for law in self.laws)
        self.node, self.pattern, self.noise_floor = latent.node, latent.pattern, latent.noise_floor
        self.centre = np.where(latent.node < 0, pilot.mode, 0)
        self.likelihood = _likelihood(latent, pilot, self.centre)
        self.floors = 2 * np.log(node_units(ir)) - VANISHED
        self.ranks = np.bincount(latent.node[latent.field.free] + 1, minlength=len(ir.nodes) + 1)[1:]
        correlated = np.isin(latent.node, [leaf for each in ir.correlations for leaf in each.leaves])
        precision = diagonal(1.0 * ~correlated) @ latent.field.precision
        self.precision, self.parts = quickest(precision), [quickest(part) for part in latent.correlated]
        self.pull = precision @ (latent.mean - self.centre)
        values = np.array([self.pattern.values(each) for each in (precision + _pins(latent), *latent.correlated)])
        self.prior_at = np.flatnonzero(values.any(axis=0))
        self.prior_values = values[:, self.prior_at]
        self.prior_nodes = (
            latent.node[self.pattern.rows[self.prior_at]],
            latent.node[self.pattern.columns[self.prior_at]],
        )
        rows = latent.field.constraints
        self.constraints = Constraints(quickest(rows), rows.toarray().T) if rows.shape[0] else None
        # The effects whose curvature does not follow the residual variance.
        first = sum(design.shape[1] for design in ir.predictors[0].designs)
        self.steady = None if ir.residual is None or first == len(self.node) else first

    def variances(self, points: Array) -> Variances:
        """For a batch of points."""
        plain, log_jacobian = points.copy(), np.zeros(len(points))
        for each in self.bent:
            plain[:, each.place], log_slope = each(points[:, each.place])
            log_jacobian += log_slope
        logs, correlations, weights, prior, constant = unpack(self.coordinates, self.laws, self.copies, plain)
        held = np.zeros((len(points), logs.shape[1] + 1))
        held[:, :-1] = np.maximum(logs, self.floors)
        scales, noise = np.exp(-held / 2), np.ones(len(points))
        if self.residual is not None:
            noise = np.exp(held[:, self.residual]) + self.noise_floor * np.exp(held[:, :-1]).sum(axis=1)
        constant = constant - held[:, :-1] @ self.ranks / 2
        return Variances(points, logs, correlations, weights, scales, noise, prior + log_jacobian, constant)

    def _prior_pull(self, at: Variances, effects: Array) -> Array:
        scales = at.scales[self.node]
        standard = scales * effects
        pull = self.precision @ standard
        for weight, part in zip(at.weights, self.parts, strict=True):
            pull += weight * (part @ standard)
        return scales * pull

    def log_density(self, at: Variances, effects: Array) -> float:
        prior = at.log_prior + at.log_constant + effects @ (self.pull - self._prior_pull(at, effects) / 2)
        return prior + self.likelihood(effects, at.noise)

    def gradient(self, at: Variances, effects: Array) -> Array:
        return self.pull - self._prior_pull(at, effects) + self.likelihood.gradient(effects, at.noise)

    def conditional(self, at: Variances, guide: Guide) -> Conditional | None:
        """Any factor is a valid change of variables, so a ridge costs no exactness. None is for an overflow."""
        values, linear = guide.curvature.copy(), guide.linear.copy()
        if self.steady is not None:
            values[self.pattern.diagonal[self.steady - 1] + 1 :] *= at.noise
            linear[self.steady :] *= at.noise
        prior = self.prior_values[0] + at.weights @ self.prior_values[1:] if self.parts else self.prior_values[0]
        values[self.prior_at] += prior * (at.noise * at.scales)[self.prior_nodes[0]] * at.scales[self.prior_nodes[1]]
        linear += at.noise * self.pull
        if not 0 < at.noise < math.inf:
            return None
        for ridge in RIDGES:
            try:
                return Conditional(self.pattern.factor(values, rough=True), at.noise, linear, self.constraints)
            except np.linalg.LinAlgError:
                values[self.pattern.diagonal] *= 1 + ridge
        return None

    def latent(self, at: Variances, effects: Array) -> Array:
        """The IR's latent vector. Effects whose variance was held up are scaled back to it."""
        below = at.log_variances - self.floors
        if below.min(initial=0) < 0:
            effects = effects * np.append(np.exp(np.minimum(below, 0) / 2), 1)[self.node]
        return self.centre + effects


def _likelihood(latent: Latent, pilot: Pilot, centre: Array) -> Sufficient | Rows:
    if latent.products is None:
        return Rows(latent, centre)
    form = Precise if rounding(latent, pilot) > MOST_ROUNDING else Sufficient
    return form(latent.likelihood, latent.products, centre)


def _pins(latent: Latent) -> Sparse:
    """Makes the precision definite off the constraints too. It is too slight to spoil the guide."""
    added, rng = np.zeros(len(latent.node)), np.random.default_rng(0)
    for block, span in latent.blocks:
        field = block.field
        if field.rank < field.size:
            variance = np.mean(field.colouring()(rng.standard_normal((field.rank, 4))) ** 2)
            added[span] = max(PIN / variance, 1e-15 * field.precision.diagonal().sum())
    added[latent.field.free] = 0
    return diagonal(added)
