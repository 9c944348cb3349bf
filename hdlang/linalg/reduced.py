"""Constraints on a few effects each, met by a change of basis and not by kriging.

Kriging takes a solve for every constraint at every factorisation. A curve for each of many groups has hundreds, as does
a product of space and time (Knorr-Held 2000). But each bears on one short run of effects, and an orthonormal basis of
what it leaves keeps the precision sparse. The basis is that of the run's own prior's eigenvectors, in which a product's
prior falls apart into independent fields.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from hdlang.arrays import Array, Sparse, block_diagonal, identity, spans
from hdlang.linalg.cholesky import Pattern
from hdlang.linalg.conditional import Conditional
from hdlang.linalg.field import Field, make_field
from hdlang.linalg.products import quickest

LONGEST_RUN = 48  # effects, whose block of the precision becomes dense
WORTH_REDUCING = 8  # constraints; kriging with fewer costs no more than the basis would
ROUNDING = 1e-13  # of an entry over the sizes of the terms in its sum, below which it is a zero


class Reduction:
    """The effects are `basis` times fewer, on which the `constraints` remain. Each field's lie at `spans`."""

    def __init__(self, bases: Sequence[Sparse], constraints: Sequence[Sparse]) -> None:
        self.basis, self.constraints = block_diagonal(bases), block_diagonal(constraints)
        self.spans = spans([each.shape[1] for each in bases])
        self.forward, self.backward = quickest(self.basis), quickest(self.basis.T)

    @property
    def complete(self) -> bool:
        return not self.constraints.shape[0]

    def of(self, matrix: Sparse) -> Sparse:
        return sparse.csr_array(self.basis.T @ matrix @ self.basis)

    def of_links(self, links: Sparse) -> Sparse:
        """Where any matrix that has these links may have entries."""
        return sparse.csr_array(abs(self.basis).T @ links @ abs(self.basis))

    def of_prior(self, part: Sparse) -> Sparse:
        """With the zeros that the eigenvectors give."""
        reduced = self.of(part)
        reduced = sparse.csr_array(reduced + reduced.T) / 2
        return reduced * (abs(reduced) > ROUNDING * self.of_links(abs(part)))


def reduction_of(fields: Sequence[Field]) -> Reduction | None:
    rows = [_local_rows(field.constraints) for field in fields]
    if sum(each.sum() for each in rows) < WORTH_REDUCING:
        return None
    bases = [_basis(field, local) for field, local in zip(fields, rows, strict=True)]
    if not all(basis.shape[1] for basis in bases):
        return None
    left = [field.constraints[~local] @ basis for field, local, basis in zip(fields, rows, bases, strict=True)]
    return Reduction(bases, left)


def unconstrained(field: Field) -> tuple[Sparse, Field]:
    """A basis, and the field in it with no constraints. One that cannot lose them all stays as it is."""
    reduction = reduction_of([field])
    if reduction is None or not reduction.complete:
        return identity(field.size), field
    return reduction.basis, make_field(reduction.of_prior(field.precision))


class LiftedSystem:
    """Solves with a matrix on the constrained effects, in a complete basis whose `pattern` is given."""

    def __init__(self, matrix: Sparse, reduction: Reduction, pattern: Pattern) -> None:
        # What falls outside the pattern is rounding.
        inside = reduction.of(matrix) * pattern.matrix(np.ones(len(pattern.keys)))
        self.factor, self.basis = pattern.factor(pattern.values(inside)), reduction.basis

    def solve(self, values: Array) -> Array:
        return self.basis @ self.factor.solve(self.basis.T @ values)


def _runs(constraints: Sparse) -> Array:
    """A label for each effect, which those share that the constraints join."""
    return connected_components(abs(constraints).T @ abs(constraints), directed=False)[1]


def _local_rows(constraints: Sparse) -> Array:
    """As many of the shortest constraints as keep every run short."""
    lengths = np.diff(constraints.indptr)
    for longest in np.unique(lengths[lengths <= LONGEST_RUN])[::-1]:
        if np.bincount(_runs(constraints[lengths <= longest])).max() <= LONGEST_RUN:
            return lengths <= longest
    return np.zeros(len(lengths), dtype=bool)


def _basis(field: Field, local: Array) -> Sparse:
    if not local.any():
        return identity(field.size)
    rows = field.constraints[local]
    labels = _runs(rows)
    order, row_labels = np.argsort(labels, kind="stable"), labels[rows.indices[rows.indptr[:-1]]]
    rows, precision = rows[np.argsort(row_labels, kind="stable")][:, order], field.precision[order][:, order]
    counts = np.bincount(labels), np.bincount(row_labels, minlength=labels.max() + 1)
    blocks = []
    for run, own in zip(*(spans(each.tolist()) for each in counts), strict=True):
        if own.start == own.stop:
            blocks.append(np.ones((1, 1)))
            continue
        free = linalg.qr(rows[own, run].toarray().T)[0][:, own.stop - own.start :]
        blocks.append(free @ np.linalg.eigh(free.T @ precision[run, run].toarray() @ free)[1])
    return block_diagonal(blocks)[np.argsort(order)]


class Lifted(Conditional):
    """A law of the reduced effects, as one of the effects themselves. It has as many variates as the first."""

    def __init__(self, inner: Conditional, reduction: Reduction) -> None:
        self.inner, self.forward, self.backward = inner, reduction.forward, reduction.backward
        self.factor, self.noise, self.size = inner.factor, inner.noise, inner.size
        self.log_determinant, self.constraints = inner.log_determinant, inner.constraints

    def solve(self, values: Array) -> Array:
        return self.forward @ self.inner.solve(self.backward @ values)

    @cached_property
    def mean(self) -> Array:
        return self.forward @ self.inner.mean

    def place(self, standard: Array) -> tuple[Array, float]:
        effects, mahalanobis = self.inner.place(standard)
        return self.forward @ effects, mahalanobis

    def colour(self, standard: Array) -> tuple[Array, float]:
        deviation, mahalanobis = self.inner.colour(standard)
        return self.forward @ deviation, mahalanobis

    def whiten(self, deviation: Array) -> Array:
        return self.inner.whiten(self.backward @ deviation)
