"""Levels: one spelling for each, their order, and how new data finds them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from hdlang.arrays import Array

DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
PADDED = re.compile(r"0\d")
TRUTH = {"false": "False", "true": "True"}


def spell(value: object) -> str:
    """`1`, `1.0` and `"1.0"` are one level. A code such as `01001` keeps its zeros."""
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value + 0, trim="-")
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat(sep=" ").removesuffix(" 00:00:00")
    text = str(value).strip()
    if "." in text and DECIMAL.fullmatch(text) and not PADDED.match(text):
        return format(Decimal(text), "f").rstrip("0").rstrip(".") if text[-1] != "." else text[:-1]
    return TRUTH.get(text.lower(), text)


def numeric_value(label: str) -> Decimal | None:
    return Decimal(label) if DECIMAL.fullmatch(label) else {"False": Decimal(0), "True": Decimal(1)}.get(label)


def level_order(labels: Sequence[str]) -> list[int]:
    """Numerically if all are numbers, else by code point."""
    values = [numeric_value(label) for label in labels]
    if None in values:
        return sorted(range(len(labels)), key=labels.__getitem__)
    return sorted(range(len(labels)), key=lambda index: (values[index], labels[index]))


def match_levels(labels: Sequence[str], levels: Sequence[str]) -> Array:
    """Each label's place among the levels, or -1. A number also finds the one code that pads it with zeros."""
    places = {level: place for place, level in enumerate(levels)}
    found = np.array([places.get(label, -1) for label in labels], dtype=np.int64)
    if (found < 0).any():
        by_value: dict[Decimal | None, int] = {None: -1}
        for place, level in enumerate(levels):
            value = numeric_value(level)
            by_value[value] = -1 if value in by_value else place
        taken = set(found.tolist())
        for index in np.flatnonzero(found < 0).tolist():
            place = by_value.get(numeric_value(labels[index]), -1)
            found[index] = -1 if place in taken else place
    return found
