"""One column of a table, read as numbers, dates or labels."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hdlang.arrays import Array
from hdlang.data.labels import level_order, spell
from hdlang.errors import DataError

NOT_A_NUMBER = ("NA", "NaN", "nan")
ISO_DATE = re.compile(r"\d{4}[-/]\d\d?([-/]\d\d?([T ]\d\d?:\d\d.*)?)?")
DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Column:
    """`kind` is number, date, text, or mixed: mostly numbers, with stray text.

    `values` are the cells as numbers (dates as days since 1970), NaN where there is none. `codes` index `names`, and
    are -1 for a blank. They are kept only where the numbers would not give the labels back.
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

    def empty(self) -> Array:
        return np.isnan(self.values) if self.codes is None or self.kind in ("number", "date") else self.codes < 0

    def as_text(self) -> Column:
        """The same cells, with `NA` a level like any other."""
        return self if self.codes is None else replace(self, kind="text")

    def cell(self, row: int) -> str:
        return spell(self.values[row]) if self.codes is None else self.names[self.codes[row]]


def to_dates(days: Array) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(days * SECONDS_A_DAY).astype("datetime64[s]"))


def to_days(dates: object) -> Array:
    stamps = pd.DatetimeIndex(dates).tz_localize(None).to_numpy()
    return (stamps - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def read_column(name: str, cells: pd.Series, decimal_commas: bool = False) -> Column:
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
        if dtype.kind == "f" or not (np.abs(values) >= 2**53).any():
            return Column("number", values)
    try:
        codes, distinct = pd.factorize(cells.to_numpy(dtype=object))
    except TypeError:
        raise DataError(f"Column '{name}' holds lists or other objects, not numbers, text or dates.") from None
    fractions = _plain_fractions(distinct)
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
    padded = len(distinct) < 10_000 and any(re.match(r"\s*0\d", each) for each in distinct)
    return values if not padded and (values[np.isfinite(values)] % 1 != 0).any() else None


def _without_commas(name: str, names: list[str]) -> list[str]:
    commas = [each for each in names if DECIMAL_COMMA.fullmatch(each)]
    if not commas:
        return names
    if all(THOUSANDS_COMMA.fullmatch(each) for each in commas):
        raise DataError(
            f"In column '{name}', the comma of '{commas[0]}' could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    grouped = re.compile(r"[+-]?\d{1,3}(\.\d{3})+")
    numeric = [DECIMAL_COMMA.fullmatch(each) or grouped.fullmatch(each) for each in names]
    if any(found and "," not in each for each, found in zip(names, numeric, strict=True)):
        raise DataError(f"Column '{name}' has both decimal commas and points. Save it without thousands separators.")
    return [
        spell(each.replace(".", "").replace(",", ".")) if found else each
        for each, found in zip(names, numeric, strict=True)
    ]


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
        dates = [each.replace("/", "-") if ISO_DATE.fullmatch(each) else None for each in names]
        kind, values = "date", to_days(pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True))
    counts = np.bincount(codes[codes >= 0], minlength=len(names)) * present
    stray = counts[np.isnan(values)].sum()
    if stray:
        kind = "mixed" if 2 * stray < counts.sum() else "text"
    cells = np.append(values, np.nan)[codes]
    return Column(kind, cells) if kind == "date" and not ordered else Column(kind, cells, codes, tuple(names))


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float({"False": "0", "True": "1"}.get(text, text.replace("−", "-")))
    except ValueError:
        return math.nan


def _is_number(text: str) -> bool:
    return not math.isnan(_number(text))
