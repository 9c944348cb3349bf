"""The distance between two children of a split, from their covariances on the rows, with no n-by-n matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from hdlang.arrays import Array, Sparse, block_diagonal, side_by_side, spans
from hdlang.errors import ModelError
from hdlang.linalg import iterative
from hdlang.linalg.cholesky import Pattern
from hdlang.linalg.constrained import ConstrainedSystem
from hdlang.linalg.crossing import crossed_groups
from hdlang.linalg.field import joined
from hdlang.linalg.grams import WeightedGram
from hdlang.linalg.reduced import unconstrained
from hdlang.linalg.spans import Part, distinct_rows, generic_values, reduced_designs, spans_values
from hdlang.priors.penalised import Distance, LinearDistance, RootDistance, SpectralDistance

QUICK_DENSE = 600  # effects up to which eigenvalues beat sparse determinants
MOST_DENSE = 5000
MOST_DIRECTIONS = 400
LONGEST_FACTOR = 4.0  # nominal seconds, for each of some thirty
QUICK_FACTOR = 0.1
ROWS_FOR_QUADRATURE = 3  # for each effect; with fewer, the terms nearly confound one another
STIFF = 3e7  # the precision of a second-order walk of some 1,400 levels


@dataclass(frozen=True)
class Covariance:
    """`noise` times the identity, plus the covariance that each part gives the rows."""

    noise: float
    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(field.size for _, field in self.parts)

    def stacked(self) -> Part:
        return side_by_side([design for design, _ in self.parts]), joined([field for _, field in self.parts])


def split_distance(first: Covariance, second: Covariance, rows: int, base: float) -> Distance:
    """`base` is the second child's share in the base model: 0 for `shrink`."""
    if not (first.noise or second.noise):
        # Repeated rows add nothing to the range of the covariances, and the distance is the same on any basis of it.
        kept = distinct_rows([*first.parts, *second.parts])
        rows = len(kept)
        first, second = (
            Covariance(0, tuple((design[kept], field) for design, field in each.parts)) for each in (first, second)
        )
    first, second = _with_noise_apart(first), _with_noise_apart(second)
    if base == 0 and not first.noise:
        probe = np.random.default_rng(0).standard_normal((rows, 2)) if second.noise else generic_values(second.parts, 2)
        if not spans_values(first.parts, probe):
            return RootDistance()
    if first.noise or not second.noise:
        one, other, count = _spectrum(first, second, rows)
    else:
        other, one, count = _spectrum(second, first, rows)
    if np.allclose(one[count > 0], other[count > 0], rtol=1e-8, atol=0):
        return LinearDistance(base)
    if base == 0 and not one[count > 0].all():
        return RootDistance()
    return SpectralDistance(*_merged(one, other, count), base)


def _with_noise_apart(covariance: Covariance) -> Covariance:
    """Independent effects with one row each are noise by another name."""
    noise, parts = covariance.noise, []
    for design, field in covariance.parts:
        if field.independent and design.nnz == design.shape[0] and np.bincount(design.indices).max() == 1:
            variances = design**2 @ field.variances()
            if np.allclose(variances, variances[0], rtol=1e-12, atol=0):
                noise += variances[0]
                continue
        parts.append((design, field))
    return Covariance(noise, tuple(parts))


def _spectrum(first: Covariance, second: Covariance, rows: int) -> tuple[Array, Array, Array]:
    """The two variances along directions that diagonalise both, and how often each direction occurs."""
    size = first.size + second.size
    if size == 0:
        return np.array([first.noise]), np.array([second.noise]), np.array([rows])
    if not first.parts:
        design, field = second.stacked()
        if field.independent and np.diff(design.indptr).max() <= 1:
            return _against_noise(first, second, (design**2).sum(axis=0) * field.variances(), rows)
        if size <= QUICK_DENSE:
            root = field.root()
            values = linalg.eigvalsh(root.T @ (WeightedGram(design)() @ root))
            return _against_noise(first, second, values * (values > 1e-14 * values[-1]), rows)
    if first.noise and size > QUICK_DENSE:
        return _fitted_spectrum(first, second, rows)
    if size > MOST_DENSE:
        raise ModelError(
            f"This split compares {size:,} dependent effects, and the limit is {MOST_DENSE:,} unless one side is eps "
            "or an iid term on the same levels. ignorant() has no limit."
        )
    return _dense_spectrum(first, second, rows)


def _against_noise(first: Covariance, second: Covariance, values: Array, rows: int) -> tuple[Array, Array, Array]:
    values = np.sort(values[values > 0])[-rows:]
    count = np.append(np.ones(len(values)), rows - len(values))
    return np.full(len(count), first.noise), np.append(values, 0) + second.noise, count


def _dense_spectrum(first: Covariance, second: Covariance, rows: int) -> tuple[Array, Array, Array]:
    """By the cosine-sine decomposition of the roots, which keeps small variances that their squares would lose."""
    reduced = reduced_designs([*first.parts, *second.parts])
    rank = len(reduced[0])
    roots, ranks = [], []
    for side, designs in ((first, reduced[: len(first.parts)]), (second, reduced[len(first.parts) :])):
        columns = [design @ field.root() for design, (_, field) in zip(designs, side.parts, strict=True)]
        roots.append(np.hstack([*columns, np.sqrt(side.noise) * np.eye(rank)[:, : rank if side.noise else 0]]))
        ranks.append(rank if side.noise else _rank(designs))
    halves = np.split(linalg.qr(np.hstack(roots).T, mode="economic")[0], [roots[0].shape[1]])
    one, other = np.zeros((2, rank))
    for values, half, known in zip((one, other), halves, ranks, strict=True):
        values[:known] = linalg.svdvals(half)[:known] ** 2
    left = rows - rank if first.noise or second.noise else 0
    return np.append(one, first.noise), np.append(other[::-1], second.noise), np.append(np.ones(rank), left)


def _rank(designs: Sequence[Array]) -> int:
    stacked = np.hstack([design / (np.linalg.norm(design) or 1) for design in designs])
    values = linalg.svdvals(stacked)
    return int((values > 1e-7 * values[0]).sum())


def _fitted_spectrum(first: Covariance, second: Covariance, rows: int) -> tuple[Array, Array, Array]:
    """Recovers the spectrum from sparse values of f(t) = log det(C1 + exp(t) C2) = c + sum log(1 + exp(t) ratio).

    f is analytic in a strip, so whole steps of t fix it, and with it the distance, to about five digits.
    """
    from scipy.optimize import nnls

    designs, fields = zip(*first.parts, *second.parts, strict=True)
    # Constraints that stay cost a dense border, which is cubic in the number of groups that have a curve each.
    bases, fields = zip(*map(unconstrained, fields), strict=True)
    basis, field = block_diagonal(bases), joined(fields)
    products = sparse.csr_array(basis.T @ WeightedGram(side_by_side(designs))() @ basis)
    in_second = np.arange(field.size) >= sum(each.size for each in fields[: len(first.parts)])
    rank = sum(each.rank for _, each in second.parts)

    stiff = field.precision.diagonal().max() > STIFF
    blocks = spans([each.size for each in fields])
    pattern = None if stiff else _pattern(abs(products) + abs(field.precision), blocks, rows)
    if pattern is not None and pattern.method.seconds > LONGEST_FACTOR:
        raise ModelError(
            f"This split compares {field.size:,} effects of terms that cross too widely for its distance to be worked "
            "out. Write the tree with ignorant(), which has no limit, as in `tree: ignorant(eps, u, w)`."
        )
    kept = products if pattern is None else pattern.kept(products)

    def log_determinant(t: int) -> float:
        noise = first.noise + second.noise * np.exp(t)
        scaled = field.scaled(noise * np.exp(-t * in_second))
        if pattern is None:
            inner = ConstrainedSystem(products, field.constraints, field.free, scaled.penalty()).log_determinant
        else:
            system = ConstrainedSystem(scaled.precision + kept, field.constraints, field.free, pattern=pattern)
            exact = pattern.groups is None
            inner = system.log_determinant if exact else iterative.log_determinant(scaled.precision + products, system)
        return (rows - field.rank) * np.log(noise) + inner + rank * t

    low, values = 0, [log_determinant(0), log_determinant(1), log_determinant(2)]
    while low > -40 and values[2] - values[1] < 0.985 * np.exp(1) * (values[1] - values[0]):
        low -= 1
        values.insert(0, log_determinant(low))
    # Past this, rounding would pass for curvature.
    highest = np.log(1e11 * first.noise / np.median(products.diagonal() / field.precision.diagonal() + 1e-6))
    while low + len(values) < highest and values[-1] - 2 * values[-2] + values[-3] > 2e-3:
        values.append(log_determinant(low + len(values)))
    steps = np.arange(len(values)) + low
    log_ratios = np.arange(-steps[-1] - 1, -low, 0.05)
    rises = np.diff(values)
    curves = np.diff(np.logaddexp(0, steps[:, None] + log_ratios), axis=0) / rises[:, None]
    norms = np.linalg.norm(curves, axis=0)
    count = nnls(curves / norms, np.ones(len(rises)), maxiter=100 * len(log_ratios))[0] / norms
    # What is left of the rows is a whole number of directions that the second child misses, unless it is rounding.
    left = rows - count.sum()
    ratios, count = np.append(np.exp(log_ratios), 0), np.append(count, 0 if second.noise else max(round(left), 0))
    return np.ones(len(ratios)), ratios, count


def _pattern(links: Sparse, blocks: Sequence[slice], rows: int) -> Pattern:
    """Widely crossed terms are grouped, unless rows are so few that the quadrature would be rougher and a whole
    factor is quick."""
    size = links.shape[0]
    groups = crossed_groups(links, [np.arange(size)[block] for block in blocks], shared=np.zeros(size, dtype=bool))
    if groups is not None and rows < ROWS_FOR_QUADRATURE * size:
        whole = Pattern(links, blocks)
        if whole.method.seconds <= QUICK_FACTOR:
            return whole
    return Pattern(links, blocks, groups)


def _merged(one: Array, other: Array, count: Array) -> tuple[Array, Array, Array]:
    """Joins directions whose ratios are equal or, if there are many, nearly so."""
    one, other, count = one[count > 0], other[count > 0], count[count > 0]
    with np.errstate(divide="ignore"):
        log_ratio = np.clip(np.log(other) - np.log(one), -1000, 1000)
    bins = np.round(np.arcsinh(log_ratio * 10) * 200) if len(count) > MOST_DIRECTIONS else log_ratio
    group = np.unique(bins, return_inverse=True)[1]
    total = np.bincount(group, count)
    mean = np.bincount(group, count * log_ratio) / total
    return np.exp(np.minimum(-mean, 0)), np.exp(np.minimum(mean, 0)), total
