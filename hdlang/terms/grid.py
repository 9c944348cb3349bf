"""The levels of a walk: the data's own lattice if there is one, and otherwise knots."""

from __future__ import annotations

import numpy as np

from hdlang.arrays import Array

ANY_LATTICE = 200
MOST_LEVELS = 12_000
DEFAULT_KNOTS = 100
LATTICE_TOLERANCE = 1e-6


def lattice(values: Array, width: float | None = None, sparse: bool = False) -> Array | None:
    """The lattice through sorted distinct values, from the first to the last or over `width`, ends included.

    Unless it may be `sparse`, the values must fill a quarter of a long one.
    """
    offsets = values - values[0]
    width = offsets[-1] if width is None else width
    rounding = 4e-16 * np.abs(values).max() / width
    fractions = offsets / width

    def fits(fractions: Array, steps: Array) -> Array:
        places = np.multiply.outer(steps, fractions)
        return np.abs(places - np.round(places)).max(axis=-1) <= LATTICE_TOLERANCE + rounding * steps

    steps = np.arange(1, ANY_LATTICE)
    sample = fractions[:: max(1, len(fractions) // 50)]
    found = next((int(each) for each in steps[fits(sample, steps)] if fits(fractions, each)), None)
    if found is None and width < 2**53 and (np.append(offsets, width) % 1 == 0).all():
        count = int(width) // int(np.gcd.reduce(np.append(offsets, width).astype(np.int64)))
        found = count if count < (MOST_LEVELS if sparse else min(MOST_LEVELS, 4 * len(values))) else None
    return None if found is None else values[0] + np.arange(found + 1) * (width / found)


def crowded(values: Array, gaps: int, busiest: int = 0) -> bool:
    """Whether the `busiest` of so many even gaps, by default a tenth, would hold 3/4 of the distinct values."""
    counts = np.sort(np.histogram(values - values[0], bins=gaps)[0])
    return bool(len(values) >= 8 and counts[-(busiest or max(1, gaps // 10)) :].sum() > 0.75 * len(values))


def knots(values: Array, count: int) -> Array:
    if not crowded(values, max(count - 1, 20)):
        return np.linspace(values[0], values[-1], count)
    low, high = np.quantile(values, [0.1, 0.9])
    least = max(0.02 * (high - low) / count, 1e-9 * (values[-1] - values[0]))
    chosen = [values[0]]
    for candidate in np.quantile(values, np.linspace(0, 1, count))[1:-1]:
        if candidate - chosen[-1] >= least and values[-1] - candidate >= least:
            chosen.append(candidate)
    return np.array([*chosen, values[-1]]) if len(chosen) > 1 else np.linspace(values[0], values[-1], count)
