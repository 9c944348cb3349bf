"""What every random term lowers to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from hdlang.arrays import Array, Sparse
from hdlang.data.resources import Resources
from hdlang.data.table import Table
from hdlang.linalg.field import Field
from hdlang.syntax.arguments import Arguments
from hdlang.syntax.nodes import Expr


@dataclass(frozen=True)
class Rows:
    """A term on some rows: `known @ effects + sd * fresh @ noise`.

    The noise is standard normal, for what the fit has not seen. Each key names one column of it, so that a new level
    gets the same draws in any company. The key of a level that belongs to one row ends in `#row` and its number.
    """

    known: Sparse
    fresh: Sparse | None = None
    keys: Sequence[str] = ()


class Basis(Protocol):
    """The frozen state that places rows on a term's effects. It is saved with a fit."""

    def rows(self, table: Table) -> Rows: ...

    def levels(self) -> pd.Index: ...

    def labelled(self) -> list[tuple[Expr, Sequence[str]]]:
        """The expressions that are read as labels, with the labels that the fit knew."""


@dataclass(frozen=True)
class Built:
    """`field` is not scaled yet. Effects with one number in `groups` are scaled together, and -1 is never scaled."""

    basis: Basis
    field: Field
    words: str
    groups: Array | None = None


@dataclass(frozen=True)
class TermKind:
    """`check` needs no data. `trend` says whether the constraints remove a line in the term's covariate."""

    argument: str
    options: tuple[str, ...]
    check: Callable[[Arguments], None]
    build: Callable[[Arguments, Table, Resources], Built]
    trend: Callable[[Arguments], bool] = lambda _: False
