"""Factors of positive definite sparse matrices, by whichever method suits their pattern."""

from __future__ import annotations

from typing import Protocol

import numpy as np
import qdldl
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from hdlang.arrays import Array, Sparse, diagonal, identity

ALWAYS_DENSE = 250
DENSE_FILL = 0.02  # a Schur complement this full gives a factor that is nearly dense

DENSE_CROSS = 0.08  # above this, BLAS beats a sparse product


class Cholesky(Protocol):
    log_determinant: float

    def solve(self, values: Array) -> Array: ...


def factorise(matrix: Sparse) -> Cholesky:
    """Raises LinAlgError if the matrix is not positive definite."""
    alone = _unlinked(matrix)
    rest = np.flatnonzero(~alone)
    pivots = matrix.diagonal()[alone]
    if not (pivots > 0).all():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    rows = matrix[rest]
    cross = rows[:, np.flatnonzero(alone)]
    if cross.nnz > DENSE_CROSS * cross.shape[0] * cross.shape[1]:
        half = cross.toarray() / np.sqrt(pivots)
        return _Eliminated(alone, pivots, cross, rows[:, rest].toarray() - half @ half.T)
    schur = rows[:, rest] - cross @ diagonal(1 / pivots) @ sparse.csr_array(cross.T)
    if len(rest) <= ALWAYS_DENSE or schur.nnz > DENSE_FILL * len(rest) ** 2:
        return _Eliminated(alone, pivots, cross, schur.toarray())
    return _Simplicial(matrix)


def _unlinked(matrix: Sparse) -> Array:
    """Unknowns with no link between them: those whose neighbours all have more links than they do."""
    size = matrix.shape[0]
    if size <= ALWAYS_DENSE:
        return np.zeros(size, dtype=bool)
    order = np.diff(matrix.indptr).astype(np.int64) * size + np.arange(size)
    alone = np.zeros(size, dtype=bool)
    for _ in range(3):
        alone |= (np.minimum.reduceat(order[matrix.indices], matrix.indptr[:-1]) == order) & (order < size**3)
        order[np.logical_or.reduceat(alone[matrix.indices], matrix.indptr[:-1])] = size**3
    return alone


class _Eliminated:
    """Eliminates a diagonal block, and gives the rest to LAPACK."""

    def __init__(self, alone: Array, pivots: Array, cross: Sparse, schur: Array) -> None:
        self.alone, self.pivots, self.cross = alone, pivots, cross
        self.lower = linalg.cholesky(schur, lower=True, overwrite_a=True, check_finite=False)
        self.log_determinant = float(np.log(pivots).sum() + 2 * np.log(np.diag(self.lower)).sum())

    def solve(self, values: Array) -> Array:
        result = np.empty(values.shape)
        first = (values[self.alone].T / self.pivots).T
        rest = linalg.cho_solve((self.lower, True), values[~self.alone] - self.cross @ first, check_finite=False)
        result[~self.alone] = rest
        result[self.alone] = first - ((self.cross.T @ rest).T / self.pivots).T
        return result


class Augmented:
    """Factors `matrix + penalty' penalty` without forming it: the rounding of a long walk's precision would swamp a
    small matrix beside it."""

    def __init__(self, matrix: Sparse, penalty: Sparse) -> None:
        self.extra = penalty.shape[0]
        self.solver = splu(sparse.block_array([[matrix, penalty.T], [penalty, -identity(self.extra)]], format="csc"))
        self.log_determinant = float(np.log(np.abs(self.solver.U.diagonal())).sum())

    def solve(self, values: Array) -> Array:
        return self.solver.solve(np.concatenate([values, np.zeros((self.extra, *values.shape[1:]))]))[: len(values)]


class _Simplicial:
    def __init__(self, matrix: Sparse) -> None:
        try:
            self.solver = qdldl.Solver(sparse.csc_matrix(matrix))
        except (RuntimeError, ValueError) as error:
            raise np.linalg.LinAlgError(str(error)) from None
        pivots = self.solver.factors()[1]
        if not (pivots > 0).all():
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        self.log_determinant = float(np.log(pivots).sum())

    def solve(self, values: Array) -> Array:
        if values.ndim == 1:
            return self.solver.solve(values)
        return np.array([self.solver.solve(column) for column in values.T]).T.reshape(values.shape)
