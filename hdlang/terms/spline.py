"""Cubic P-splines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from hdlang.arrays import Array, Sparse
from hdlang.data.resources import Resources
from hdlang.data.table import Table
from hdlang.errors import DataError
from hdlang.linalg.field import make_field
from hdlang.syntax.arguments import Arguments
from hdlang.syntax.arithmetic import check_arithmetic
from hdlang.syntax.printer import unparse
from hdlang.terms.axis import Axis, refuse_far
from hdlang.terms.base import Basis, Built, Rows, TermKind
from hdlang.terms.grid import crowded
from hdlang.terms.walk import open_rows, walk_field

DEFAULT_KNOTS = 20
MOST_KNOTS = 150
POINTS = 200


@dataclass(frozen=True)
class Spline(Basis):
    """`knots` even knots from `low` to `high`. Beyond them the knots go on, and so does the coefficients' walk."""

    axis: Axis
    low: float
    high: float
    knots: int

    def rows(self, table: Table) -> Rows:
        places = (self.axis.positions(table) - self.low) / (self.high - self.low) * (self.knots - 1)
        refuse_far(np.maximum(-places, places - self.knots), self.axis, table)
        return self._at(places)

    def _at(self, places: Array) -> Rows:
        first = np.floor(places) - (places == self.knots - 1)
        t = places - first
        weights = np.column_stack([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, 1 + 3 * t * (1 + t - t**2), t**3]) / 6
        each = open_rows(2, np.arange(self.knots + 2.0), np.add.outer(first, np.arange(4)).ravel())
        mixing = sparse.csr_array(
            (weights.ravel(), np.arange(weights.size), 4 * np.arange(len(t) + 1)), (len(t), weights.size)
        )
        return Rows(mixing @ each.known, None if each.fresh is None else mixing @ each.fresh, each.keys)

    def levels(self) -> pd.Index:
        return self.axis.index(np.linspace(self.low, self.high, POINTS))

    def readout(self) -> Sparse:
        return self._at(np.linspace(0, self.knots - 1, POINTS)).known


def _check(arguments: Arguments) -> None:
    check_arithmetic(arguments["x"])
    if "knots" in arguments:
        arguments.whole("knots", 2, MOST_KNOTS)


def _build(arguments: Arguments, table: Table, resources: Resources) -> Built:
    axis = Axis(arguments["x"], "time" if table.kind(arguments["x"]) == "date" else "number")
    values, x = np.unique(axis.positions(table)), unparse(axis.expr)
    count = arguments.whole("knots", 2, MOST_KNOTS) if "knots" in arguments else DEFAULT_KNOTS
    if len(values) < 3:
        raise DataError(f"ps({x}) needs 3 or more distinct values of {x}.", arguments.call.span)
    if crowded(values, max(count - 1, DEFAULT_KNOTS - 1), busiest=1):
        raise DataError(
            f"Skew or an outlier crowds most values of {x} between two of the spline's knots. "
            f"Use rw2({x}), whose knots follow the data, or a transform such as ps(log({x})).",
            arguments.call.span,
        )
    spline = Spline(axis, float(values[0]), float(values[-1]), count)
    walk = walk_field(2, np.ones(count + 1))
    lines = np.vander(np.linspace(-1, 1, POINTS), 2).T @ spline.readout()
    field = make_field(walk.precision, walk.null_space, lines, [0, count + 1], walk.factor)
    ends = spline.levels()[[0, -1]].astype(str)
    return Built(spline, field, f"cubic P-spline with {count} knots from {ends[0]} to {ends[1]}")


PS = TermKind("x", ("knots",), _check, _build, centred=True, removes=lambda given: given["x"])
