"""A Gaussian law for the effects given the variances, as a change of variables from standard normal noise."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from hdlang.arrays import Array
from hdlang.linalg.cholesky import Cholesky


class Constraints:
    """`rows @ effects = 0`."""

    def __init__(self, rows: Any, columns: Array) -> None:
        self.rows, self.columns = rows, columns


class Conditional:
    """Its precision is the factored matrix over `noise`, and its mean solves that matrix against `linear`.

    Kriging imposes the constraints. The noise has as many entries as there are effects, so the part that kriging
    removes is left over, and stays standard normal.
    """

    def __init__(self, factor: Cholesky, noise: float, linear: Array, constraints: Constraints | None) -> None:
        self.factor, self.noise, self.sd, self.linear = factor, noise, math.sqrt(noise), linear
        self.log_determinant, self.constraints = factor.log_determinant - len(linear) * math.log(noise), constraints
        if constraints is not None:
            self.pulled = factor.solve(constraints.columns)
            self.corner, failed = lapack.dpotrf(constraints.rows @ self.pulled, lower=1)
            if failed:
                raise np.linalg.LinAlgError("the constraints are singular")
            self.log_determinant += 2 * np.log(self.corner.diagonal() * self.sd).sum()

    def solve(self, values: Array) -> Array:
        result = self.factor.solve(values)
        if self.constraints is None:
            return result
        return result - self.pulled @ lapack.dpotrs(self.corner, self.constraints.rows @ result, lower=1)[0]

    @cached_property
    def mean(self) -> Array:
        return self.solve(self.linear)

    def colour(self, standard: Array, shift: Array | float) -> tuple[Array, float]:
        """The effects at this noise, with `shift` for `linear`, and the squared length of the noise that they use."""
        rooted, used = self.factor.root(standard), float(standard @ standard)
        if self.constraints is not None:
            left = rooted @ self.pulled
            used -= left @ lapack.dpotrs(self.corner, left, lower=1)[0]
        return self.solve(self.sd * rooted + shift), used

    def whiten(self, deviation: Array) -> Array:
        return self.factor.root_transposed(deviation) / self.sd
