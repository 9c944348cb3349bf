"""A quick, rough fit. It only chooses coordinates and starting values, and never changes the posterior."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from hdlang.arrays import Array, Sparse, diagonal
from hdlang.errors import DataError
from hdlang.families.base import Etas
from hdlang.inference.target.basins import Basin
from hdlang.inference.target.latent import Latent
from hdlang.inference.target.limits import LONGEST_FACTOR
from hdlang.inference.target.stacked import StackedLikelihood
from hdlang.ir import IR, NO_NODE
from hdlang.ir.collapse import LEAST_NOISE, check_noise
from hdlang.ir.prior import draw_rough_log_variances
from hdlang.linalg.constrained import ConstrainedSystem
from hdlang.linalg.iterative import IterativeSystem, by_diagonal
from hdlang.linalg.reduced import LiftedSystem

ROUNDS = 50  # at most; most pilots settle in ten
PROBES = 8  # random vectors for each trace (Hutchinson 1989)
LONGEST_STEP = 3.0  # on a log or logit scale, beyond which a quadratic says nothing
HALVINGS = 30  # of a Newton step, before it is given up
SETTLED = 0.1  # change in a log variance
EXACT_FIT = 1e-14  # residual variance over the response's, at which doubles give out
STALE = 0.05  # change in a predictor, up to which the curvature is not worked out again
NUDGE = 1e-3  # of a finite difference in a predictor
PRIOR_DRAWS = 1000
ONE_SD = 0.16, 0.5, 0.84  # a normal's probabilities at its mean, and at an sd on either side
# The rest were found by trial. Vague priors have medians that no data would leave standing, so the pilot bounds them.
MEDIAN_RANGE = -10, 6  # of a prior's median log variance, about that of its unit
START_RANGE = -4, 0  # likewise, of the first log variances
SPREAD_RANGE = 0.3, 4  # of a prior's sd of a log variance
UPDATE_GRID = np.linspace(-4, 4, 321)  # the steps that a log variance may take in one round
NEAR_MODE = 0.01  # a Newton decrement for each effect, below which the variances are updated too


type System = ConstrainedSystem | IterativeSystem | LiftedSystem


@dataclass(frozen=True)
class Pilot:
    """Near the posterior's centre: each node's log variance and degrees of freedom, the effects, and the log
    likelihood's gradient and negative Hessian in them. `spread` is the prior's sd of each log variance.

    `correlations` has the hyperparameters' coordinates, if a search has moved them from zero.

    If the variances have several modes, each has a pilot, whose chains keep to its `basin`.
    """

    log_variances: Array
    freedom: Array
    spread: Array
    mode: Array
    gradient: Array
    curvature: Sparse
    correlations: Array | float = 0.0
    basin: Basin | None = None


class _RoughPrior(NamedTuple):
    """The median and the sd of each log variance, and where it starts."""

    median: Array
    spread: Array
    start: Array


def run_pilot(ir: IR, latent: Latent) -> Pilot:
    """Alternates Newton steps for the effects with MacKay's (1992) update for the variances."""
    rng = np.random.default_rng(0)
    rough = _rough_prior(ir, rng)
    probes = [each.field.colouring()(rng.standard_normal((each.field.rank, PROBES))) for each, _ in latent.random]
    likelihood = latent.likelihood
    gaussian = latent.products is not None
    varying = [[each.parameter for each in own.predictors[1:] if each.size > 1] for own in ir.likelihoods]
    is_leaf = [not node.children for node in ir.nodes]
    curvatures = Curvatures(latent, STALE)
    values, mode, freedom = rough.start, latent.mean, np.zeros(len(ir.nodes))
    change, damping = np.zeros(len(ir.nodes)), np.ones(len(ir.nodes))
    for _ in range(ROUNDS):
        etas = likelihood.predictors(mode, values)
        check_noise(ir, etas, LEAST_NOISE)
        curvature = curvatures(etas, latent.noise(values))
        precision = latent.precision(values)
        system, newton = _systems(precision + curvature, latent)

        reml_slope = volume_slope(latent, etas, varying, system.solve)
        slope = likelihood.gradient(etas) + reml_slope - precision @ (mode - latent.mean)
        step = newton.solve(slope)
        mode = mode + step if gaussian else _search(latent, values, precision, reml_slope, mode, step)
        if not gaussian and slope @ step > max(1.0, NEAR_MODE * len(mode)):
            continue

        freedom, squares = _effect_statistics(latent, len(ir.nodes), mode, curvature, system, probes)
        for own, part, eta in zip(ir.likelihoods, likelihood.parts, etas, strict=True):
            if own.residual is not None:
                freedom[own.residual] = _residual_freedom(latent, part, eta, system, freedom.sum())
                squares[own.residual] = _residual_squares(part, own.unit, mode, values, freedom[own.residual])
        # A variance that the data hardly see can swing for ever, so each reversal halves its later steps.
        previous_change, change = change, _update(values, freedom, squares, rough) - values
        damping[change * previous_change < 0] /= 2
        values = values + damping * change
        if np.abs(damping * change)[is_leaf].max(initial=0) < SETTLED:
            break

    for place, node in enumerate(ir.nodes):
        if node.children:
            values[place] = special.logsumexp(values[list(node.children)])
            freedom[place] = freedom[list(node.children)].sum()
    etas = likelihood.predictors(mode, values)
    check_noise(ir, etas)
    curvature = curvatures(etas, latent.noise(values))
    # The gradient as it would be at the mode. If that was not quite reached, the true one could point far away.
    return Pilot(values, freedom, rough.spread, mode, precision @ (mode - latent.mean), curvature)


def _rough_prior(ir: IR, rng: np.random.Generator) -> _RoughPrior:
    low, median, high = np.quantile(draw_rough_log_variances(ir, rng, PRIOR_DRAWS), ONE_SD, axis=0).reshape(3, -1)
    units = 2 * np.log(ir.units())
    median = np.clip(median, *(units + end for end in MEDIAN_RANGE))
    start = np.clip(median, *(units + end for end in START_RANGE))
    return _RoughPrior(median, np.clip((high - low) / 2, *SPREAD_RANGE), start)


def _effect_statistics(
    latent: Latent, nodes: int, mode: Array, curvature: Sparse, system: System, probes: Sequence[Array]
) -> tuple[Array, Array]:
    """For each term's node, its effective degrees of freedom and its effects' sum of squares at a variance of one."""
    freedom, squares = np.zeros((2, nodes))
    kept = latent.pattern.kept(curvature)
    for (component, span), probe in zip(latent.random, probes, strict=True):
        field = component.field
        fitted = system.solve(kept[span].T @ probe)[span]
        freedom[component.node] = np.clip(np.sum(probe * (field.precision @ fitted)) / PROBES, 0, field.rank)
        squares[component.node] = max(mode[span] @ (field.precision @ mode[span]), 0)
    return freedom, squares


def rounding(latent: Latent, pilot: Pilot) -> float:
    """The error of a Gaussian log likelihood that comes from sufficient statistics, as a difference of large sums."""
    sizes = np.append(np.exp(pilot.log_variances), 0)[latent.node] + (latent.node >= 0) * pilot.mode**2
    return float(np.finfo(float).eps * (pilot.curvature.diagonal() @ sizes))


class Curvatures:
    """The log likelihood's negative Hessian in the effects. It is the costliest pass over the rows, so the last one
    stands until some predictor that bears on it has moved by more than the `tolerance`."""

    def __init__(self, latent: Latent, tolerance: float) -> None:
        self.latent, self.tolerance = latent, tolerance
        self.last: tuple[Sequence[Etas], Sparse] | None = None

    def __call__(self, etas: Sequence[Etas], noise: float) -> Sparse:
        likelihood = self.latent.likelihood
        if self.latent.products is not None:
            return self.latent.products / noise
        if self.last is None or not likelihood.distance(etas, self.last[0]) <= self.tolerance:
            self.last = etas, likelihood.curvature(etas)
        return self.last[1]


def _systems(matrix: Sparse, latent: Latent) -> tuple[System, System]:
    """One that is good enough for traces, and one for Newton's step."""
    system: System
    if latent.pattern.method.seconds > LONGEST_FACTOR:
        system = by_diagonal(matrix, latent.field)
        return system, system
    if (reduction := latent.reduction) is not None and reduction.complete:
        with suppress(np.linalg.LinAlgError):
            system = LiftedSystem(matrix, reduction, latent.reduced_pattern)
            return system, system
    system = factored_system(matrix, latent)
    return system, IterativeSystem(matrix, system.solve) if latent.grouped else system


def factored_system(matrix: Sparse, latent: Latent) -> ConstrainedSystem:
    constraints, free = latent.field.constraints, latent.field.free
    matrix = latent.pattern.kept(matrix)
    try:
        return ConstrainedSystem(matrix, constraints, free, pattern=latent.pattern)
    except np.linalg.LinAlgError:
        # A rough fit can afford a ridge where rounding has made the matrix indefinite.
        return ConstrainedSystem(matrix + diagonal(1e-9 * matrix.diagonal()), constraints, free, pattern=latent.pattern)


def _search(latent: Latent, values: Array, prior: Sparse, reml_slope: Array, mode: Array, step: Array) -> Array:
    def height(point: Array) -> float:
        away = point - latent.mean
        return latent.likelihood(point, values) + away @ (reml_slope - prior @ away / 2)

    start = height(mode)
    step = step * LONGEST_STEP / max(LONGEST_STEP, latent.likelihood.reach(step))
    with np.errstate(all="ignore"):
        return next((point for point in (mode + step / 2**k for k in range(HALVINGS)) if height(point) >= start), mode)


def volume_slope(
    latent: Latent, etas: Sequence[Etas], names: Sequence[list[str]], solve: Callable[[Array], Array]
) -> Array:
    """What integrating out each first predictor's effects adds to the gradient in those of the others that `names` has,
    as in REML. Without it, the mode has a spread of zero wherever a first predictor can fit some rows exactly."""
    total = np.zeros(len(latent.node))
    for part, eta, others in zip(latent.likelihood.parts, etas, names, strict=True):
        if others and part.family.first in part.designs:
            total += _volume_slope(part, eta, others, solve)
    return total


def _volume_slope(part: StackedLikelihood, eta: Etas, names: list[str], solve: Callable[[Array], Array]) -> Array:
    design = part.designs[part.family.first]

    def weights(at: Etas) -> Array:
        return np.maximum(part.information(at)[part.family.first], 1e-300)

    signs = np.random.default_rng(1).choice([-1.0, 1.0], (len(part.observations), PROBES))
    here = weights(eta)
    probes = np.sqrt(here)[:, None] * signs
    leverages = np.mean(probes * (design @ solve(design.T @ probes)), axis=1)
    slopes = {name: np.log(weights({**eta, name: eta[name] + NUDGE}) / here) / NUDGE for name in names}
    return -np.sum([part.designs[name].T @ (leverages * slopes[name]) for name in names], axis=0) / 2


def _residual_freedom(latent: Latent, part: StackedLikelihood, eta: Etas, system: System, spent: float) -> float:
    """With many rows, it is what the terms have not `spent`. With few it is probed on the rows, since what the terms'
    own noisy counts leave over would not fall with the residual variance, and would drive it to zero."""
    rows = len(part.observations)
    if part.residual == latent.residual and rows >= 2 * len(latent.node):
        return max(rows - spent - (latent.node == NO_NODE).sum(), 0)
    first = part.family.first
    probes = np.random.default_rng(1).standard_normal((len(part.observations), PROBES))
    pulls = part.designs[first].T @ (np.sqrt(part.information(eta)[first])[:, None] * probes)
    return max(float(np.sum(probes**2) - np.sum(pulls * system.solve(pulls))) / PROBES, 0)


def _residual_squares(part: StackedLikelihood, unit: float, mode: Array, values: Array, freedom: float) -> float:
    assert part.residual is not None
    score = part.score(part.predictors(mode, values))["sigma"]
    squares = float(np.sum(score + 1) * np.exp(values[part.residual]))
    if freedom >= 1 and squares < EXACT_FIT * unit**2 * freedom and len(score) > len(mode):
        raise DataError(
            "The terms fit the response to seven digits or more, which leaves no residual variance to estimate."
        )
    return squares


def _update(values: Array, freedom: Array, squares: Array, prior: _RoughPrior) -> Array:
    """Maximises each log variance's likelihood, as if it had these degrees of freedom and this sum of squares, under a
    Student law with 2 degrees of freedom in place of its prior."""
    candidates = values + UPDATE_GRID[:, None]
    twice_log_likelihood = -freedom * candidates - squares * np.exp(-candidates)
    twice_log_prior = -3 * np.log1p(((candidates - prior.median) / prior.spread) ** 2 / 2)
    best = (twice_log_likelihood + twice_log_prior).argmax(axis=0)
    return np.take_along_axis(candidates, best[None], axis=0)[0]
