"""A file, a frame or a mapping of arrays to a table of the columns that are needed."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdlang.data.columns import DECIMAL_COMMA, Column, read_column
from hdlang.data.files import SEPARATORS, read_text
from hdlang.data.table import Table
from hdlang.errors import DataError, Source, Span, listing, suggestion
from hdlang.syntax.nodes import Name

TITLE_LINES = 30  # how far down a file its header is looked for


def read_table(data: Any, needed: Sequence[Name], optional: Sequence[Name] = ()) -> Table:
    """Needed columns that are also `optional` are empty if they are absent."""
    if isinstance(data, Table):
        places = _find_columns(names := list(data.columns), needed, "The data", optional)
        table = replace(data, columns={name: data.columns[names[place]] for name, place in places.items()}, own=False)
    elif isinstance(data, str | os.PathLike):
        table = _read_file(Path(data), needed, optional)
    else:
        frame = _as_frame(data)
        places = _find_columns([str(each) for each in frame.columns], needed, "The data", optional)
        table = Table({name: read_column(name, frame.iloc[:, place]) for name, place in places.items()}, frame.index)
    absent = {name.text: Column("number", np.full(len(table), np.nan)) for name in optional}
    return replace(table, columns={**absent, **table.columns})


def read_frame(data: Any, needed: Sequence[Name]) -> pd.DataFrame:
    """Every column. Those that are `needed` show where a file's header is."""
    if isinstance(data, str | os.PathLike):
        data = _read_file(Path(data), needed, (), whole=True)
    if isinstance(data, Table):
        return pd.DataFrame({name: column.series(data.index) for name, column in data.columns.items()}, data.index)
    return _as_frame(data)


def column_name(text: str) -> Name:
    """For a column that is named in an option, and not in the model's text."""
    return Name(Span(Source(text, "the option"), 0, len(text)), text)


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        raise DataError(f"Data must be a DataFrame, a dict of columns or a file's path, not {type(data).__name__}.")
    try:
        if not any(np.ndim(each) for each in data.values()):
            return pd.DataFrame([dict(data)])
        return pd.DataFrame(dict(data))
    except (TypeError, ValueError):
        sizes = [f"{name}: {np.size(np.asarray(each, dtype=object))}" for name, each in data.items()]
        raise DataError(f"Columns must be flat and of one length, but have {listing(sizes)}.") from None


def _find_columns(
    header: Sequence[str], needed: Sequence[Name], owner: str, optional: Sequence[Name]
) -> dict[str, int]:
    header = [each.strip() for each in header]
    needed = [name for name in needed if name not in optional or name.text.strip() in header]
    for name in needed:
        count = header.count(name.text.strip())
        if count == 0:
            hint = suggestion(name.text, filter(None, header))
            raise DataError(f"{owner} has no column '{name.text}'. {hint}", name.span)
        if count > 1:
            raise DataError(f"{owner} has {count} columns called '{name.text}'.", name.span)
    return {name.text: header.index(name.text.strip()) for name in needed}


def _read_file(path: Path, needed: Sequence[Name], optional: Sequence[Name], whole: bool = False) -> Table:
    text = read_text(path)
    skipped, separator, header = _find_header(text, {name.text for name in needed}, path)
    places = _find_columns(header, needed, str(path), optional)
    cells = read_cells(text.split("\n", skipped)[-1], separator, path, skipped).iloc[1:]
    lines = np.arange(len(cells)) + skipped + 2
    filled = np.ones(len(cells), dtype=bool)
    maybe = np.flatnonzero((cells.iloc[:, 0].to_numpy() <= " ") | (cells.iloc[:, -1].to_numpy() <= " "))
    filled[maybe] = [bool("".join(row).strip()) for row in cells.iloc[maybe].to_numpy()]
    cells = cells[filled]
    if cells.empty:
        raise DataError(f"{path} has a header and no rows.")
    sample = cells.iloc[:200].to_numpy().ravel() if separator != "," else ()
    commas = "throughout" if any(DECIMAL_COMMA.fullmatch(cell.strip()) for cell in sample) else "possible"
    columns = {name: read_column(name, cells.iloc[:, place], commas) for name, place in places.items()}
    if whole:
        others = {name.strip(): place for place, name in enumerate(header) if name.strip()}
        columns = {
            name: columns.get(name) or _leniently(name, cells.iloc[:, place], commas) for name, place in others.items()
        }
    return Table(columns, pd.RangeIndex(len(cells)), path.name, lines[filled])


def _leniently(name: str, cells: pd.Series, commas: str) -> Column:
    """A column that is only carried along keeps its text, if its numbers are ambiguous."""
    try:
        return read_column(name, cells, commas)
    except DataError:
        return read_column(name, cells)


def read_cells(text: str, separator: str, path: Path, skipped: int = 0) -> pd.DataFrame:
    """Every cell as text, so that nothing is converted behind our back."""
    try:
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        )
    except pd.errors.ParserError as error:
        ragged = re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error))
        if ragged is None:
            raise DataError(f"{path} cannot be read as a table: is a quote never closed?") from None
        wanted, line, found = map(int, ragged.groups())
        raise DataError(f"Line {line + skipped} of {path} has {found} cells, but the first has {wanted}.") from None


def _find_header(text: str, needed: set[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line, and the separator, that give the most of the needed names."""
    candidates = [
        (number, separator, next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(text.split("\n", TITLE_LINES)[:TITLE_LINES])
        for separator in SEPARATORS
        if line.strip("".join(SEPARATORS) + " ") and not line.startswith("sep=")
    ]
    if not candidates:
        raise DataError(f"{path} is empty.")

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int, int]:
        number, _, cells = candidate
        return len(needed & {cell.strip() for cell in cells}), -number, len(cells)

    return max(candidates, key=merit)
