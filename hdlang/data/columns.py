"""One column of a table, read as numbers, dates or labels."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hdlang.arrays import Array
from hdlang.data.labels import ISO_DATE, level_order, read_dates, spell
from hdlang.errors import DataError

NOT_A_NUMBER = ("NA", "NaN", "nan")
# Text such as 1,234.5 or 5% or 31/01/2024, which is meant as a quantity and would otherwise pass for a level.
QUANTITY = re.compile(
    r"(?i)[-+(]?[$€£¥]?\s?-?\d[\d.,'’\s]*[%$€£¥)]?|\d\d?[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+\d\d(\d\d)?( .*)?"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4}"
)
THOUSANDS_POINT = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+")
DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
CODE = re.compile(r"0\d+|\d{16,}")  # digits that would change as a number
TICKS_A_DAY = 86_400_000
FEW = 2000  # distinct cells; a column with more, some of them fractions, holds measurements and not codes


@dataclass(frozen=True)
class Column:
    """`kind` is number, date, text, or mixed: mostly numbers, with stray text.

    `values` are the cells as numbers (dates as days since 1970), NaN where there is none. `codes` index `names`, and
    are -1 for a blank. They keep cells that were text as they were typed, for use as labels.
    """

    kind: str
    values: Array
    codes: Array | None = None
    names: tuple[str, ...] = ()

    def take(self, rows: Array | slice) -> Column:
        return replace(self, values=self.values[rows], codes=None if self.codes is None else self.codes[rows])

    def labelled(self) -> tuple[Array, tuple[str, ...]]:
        """A code for each row, -1 if it is empty, and the levels that occur, in order."""
        if self.codes is None:
            codes, distinct = pd.factorize(self.values, sort=True)
            return codes, tuple(map(spell, to_dates(distinct) if self.kind == "date" else distinct))
        codes, used = pd.factorize(np.where(self.empty(), np.nan, self.codes), sort=True)
        return codes, tuple(self.names[int(code)] for code in used)

    def clash(self) -> tuple[str, str] | None:
        """Two spellings of one number or date, such as 1.1 and 1.10, which as labels may or may not be one."""
        if self.codes is None or self.kind not in ("number", "date"):
            return None
        codes, rows = np.unique(self.codes, return_index=True)
        seen: dict[float, str] = {}
        for code, value in zip(codes.tolist(), self.values[rows].tolist(), strict=True):
            name = self.names[code] if code >= 0 else ""
            if not name.isdecimal() and not math.isnan(value) and seen.setdefault(value, name) != name:
                return seen[value], name
        return None

    def empty(self) -> Array:
        return np.isnan(self.values) if self.codes is None or self.kind in ("number", "date") else self.codes < 0

    def equals(self, other: Column) -> bool:
        same = (self.kind, self.names) == (other.kind, other.names) and np.array_equal(self.codes, other.codes)  # type: ignore[arg-type]
        return same and np.array_equal(self.values, other.values, equal_nan=True)

    def series(self, index: pd.Index) -> pd.Series:
        """Cells that are read back as this column."""
        if self.kind == "date":
            return pd.Series(to_dates(self.values), index)
        if self.codes is not None and self.kind == "text":
            return pd.Series(pd.Categorical.from_codes(self.codes, self.names), index)
        if self.codes is not None and (self.kind == "mixed" or any(map(CODE.fullmatch, self.names))):
            return pd.Series(np.array([*self.names, None], dtype=object)[self.codes], index)
        whole = (np.abs(self.values) < 2**53).all() and not (self.values % 1).any()
        return pd.Series(self.values.astype(int) if whole else self.values, index)

    def as_text(self) -> Column:
        """The same cells, with `NA` a level like any other."""
        return self if self.codes is None else replace(self, kind="text")

    def cell(self, row: int) -> str:
        return spell(self.values[row]) if self.codes is None else self.names[self.codes[row]]


def to_dates(days: Array) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(days * TICKS_A_DAY).astype("datetime64[ms]"))


def to_days(dates: object) -> Array:
    stamps = pd.DatetimeIndex(dates).to_numpy(dtype="datetime64[us]")
    return (stamps - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def read_column(name: str, cells: pd.Series, decimal_commas: str = "") -> Column:
    """`decimal_commas` is "possible" for cells from a file, and "throughout" if that file is seen to use them."""
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        column = _from_cells(cells.cat.codes.to_numpy(), [spell(each) for each in dtype.categories], ordered=True)
        return replace(column, kind="text")
    if isinstance(dtype, pd.PeriodDtype):
        return Column("date", to_days(cells.dt.to_timestamp()))
    if dtype.kind == "M":
        return Column("date", to_days(cells))
    if dtype.kind == "m":
        return Column("number", (cells / pd.Timedelta(days=1)).to_numpy(dtype=float))
    if dtype.kind in "fiu":
        values = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
        if dtype.kind == "f" and np.finfo(getattr(dtype, "numpy_dtype", dtype)).bits < 64:
            # A single-precision 0.1 is the level 0.1.
            distinct, places = np.unique(values, return_inverse=True)
            values = distinct.astype(np.float32).astype(str).astype(float)[places] if len(distinct) <= FEW else values
        if dtype.kind == "f" or not (np.abs(values) >= 2**53).any():
            return Column("number", values)
    try:
        codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    except TypeError:
        raise DataError(f"Column '{name}' holds lists or other objects, not numbers, text or dates.") from None
    if decimal_commas == "throughout":
        _refuse_thousands_points(name, distinct)
    fractions = _plain_fractions(distinct) if len(distinct) > FEW else None
    if fractions is not None:
        return Column("number", np.append(fractions, np.nan)[codes])
    names = [spell(each) for each in distinct]
    return _from_cells(codes, _without_commas(name, names) if decimal_commas else names)


def _plain_fractions(distinct: Array) -> Array | None:
    """The quick way for measurements, which have many distinct values and are never codes."""
    try:
        # Python would read the label 1_2 as twelve.
        if "_" in "".join(distinct):
            return None
        values = np.where(np.isin(distinct, ("", *NOT_A_NUMBER)), "nan", distinct).astype(float)
    except (TypeError, ValueError):
        return None
    return values if (values[np.isfinite(values)] % 1 != 0).any() else None


def _refuse_thousands_points(name: str, distinct: Array) -> None:
    dotted = [each.strip() for each in distinct if "." in each and "," not in each]
    if dotted and all(map(THOUSANDS_POINT.fullmatch, dotted)):
        raise DataError(
            f"This file has decimal commas, so the point of '{dotted[0]}' in column '{name}' could mark thousands. "
            "Save the numbers with no thousands separator."
        )


def _without_commas(name: str, names: list[str]) -> list[str]:
    commas = [each for each in names if DECIMAL_COMMA.fullmatch(each)]
    if not commas:
        return names
    if all(THOUSANDS_COMMA.fullmatch(each) for each in commas):
        raise DataError(
            f"In column '{name}', the comma of '{commas[0]}' could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return [spell(each.replace(".", "").replace(",", ".")) if DECIMAL_COMMA.fullmatch(each) else each for each in names]


def _from_cells(codes: Array, spelled: Sequence[str], ordered: bool = False) -> Column:
    names = [each for each in dict.fromkeys(spelled) if each]
    if not ordered:
        proper = [each for each in names if each not in NOT_A_NUMBER]
        sortable = proper if all(map(_is_number, proper)) else names
        names = [sortable[index] for index in level_order(sortable)] + sorted(set(names) - set(sortable))
    places = {each: place for place, each in enumerate(names)}
    codes = np.array([*(places.get(each, -1) for each in spelled), -1], dtype=np.int32)[codes]
    present = np.array([each not in NOT_A_NUMBER for each in names], dtype=bool)
    kind, values = "number", np.array([_number(each) for each in names])
    if np.isnan(values[present]).any() and any(map(ISO_DATE.fullmatch, names)):
        kind, values = "date", to_days(read_dates(names))
    counts = np.bincount(codes[codes >= 0], minlength=len(names)) * present
    stray = np.isnan(values) & present
    if stray.any():
        quantities = sum(counts[place] for place in np.flatnonzero(stray).tolist() if QUANTITY.fullmatch(names[place]))
        kind = "mixed" if 2 * (counts[stray].sum() - quantities) < counts.sum() else "text"
    return Column(kind, np.append(values, np.nan)[codes], codes, tuple(names))


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float({"False": "0", "True": "1"}.get(text, text.replace("−", "-")))
    except ValueError:
        return math.nan


def _is_number(text: str) -> bool:
    return not math.isnan(_number(text))
