"""A fit in ArviZ's schema. Users' text is only ever a coordinate's value."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hdlang import __version__
from hdlang.arrays import Array
from hdlang.lower.response import read_response, read_trials
from hdlang.results.quantities import Group, quantities

if TYPE_CHECKING:
    import xarray as xr

    from hdlang.results.fit import Fit

DRAWS = "chain", "draw"


@dataclass(frozen=True)
class Section:
    """One group of the schema. A variable has dimensions, and pieces that join along the last. They are kept apart, so
    that a large fit is saved without a copy. A coordinate has one dimension, and values."""

    variables: dict[str, tuple[tuple[str, ...], list[Array]]]
    coordinates: dict[str, tuple[str, Array]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def sections(fit: Fit) -> dict[str, Section]:
    index, layout, table = _index(fit), fit.layout, fit.table
    response = read_response(
        layout.family, layout.response, layout.outcomes, read_trials(layout.trials, table, True), table
    )
    rows = np.flatnonzero(~np.isnan(response))
    result = {
        "posterior": _posterior(fit, index),
        "observed_data": Section({"y": (("row",), [response[rows]])}, {"row": ("row", rows)}),
    }
    if fit.draws.stats:
        result["sample_stats"] = Section({name: (DRAWS, [values]) for name, values in fit.draws.stats.items()}, index)
    return result


def by_row(fit: Fit, values: Array, rows: Array) -> Section:
    """From (row, draw)."""
    pieces = [values.T.reshape(*fit.draws.shape, -1)]
    return Section({"y": ((*DRAWS, "row"), pieces)}, {**_index(fit), "row": ("row", rows)})


def _index(fit: Fit) -> dict[str, tuple[str, Array]]:
    return {name: (name, np.arange(size)) for name, size in zip(DRAWS, fit.draws.shape, strict=True)}


def _posterior(fit: Fit, index: dict[str, tuple[str, Array]]) -> Section:
    by_variable: dict[str, list[Group]] = defaultdict(list)
    for group in quantities(fit.layout):
        by_variable[group.variable].append(group)
    section = Section({}, dict(index), {"inference_library": "hdlang", "inference_library_version": __version__})
    for variable, groups in by_variable.items():
        pieces, dimension = [group.values(fit.draws) for group in groups], f"{variable}_label"
        if groups[0].kind == "constant":
            section.variables[variable] = DRAWS, [pieces[0][..., 0]]
            continue
        section.variables[variable] = (*DRAWS, dimension), pieces
        levels = [names.label for group in groups for names in group.names]
        texts = {dimension: levels}
        if groups[0].term is not None:
            terms = [group.term.label for group in groups for _ in group.names if group.term]
            labels = [f"{term}[{level}]" for term, level in zip(terms, levels, strict=True)]
            texts = {dimension: labels, f"{variable}_term": terms, f"{variable}_level": levels}
        section.coordinates.update({name: (dimension, np.array(each, dtype=object)) for name, each in texts.items()})
    return section


def inference_data(parts: dict[str, Section]) -> xr.DataTree:
    import xarray as xr

    def dataset(section: Section) -> xr.Dataset:
        variables = {
            name: (dims, np.concatenate(pieces, axis=-1)) for name, (dims, pieces) in section.variables.items()
        }
        return xr.Dataset(variables, section.coordinates, section.attributes)

    return xr.DataTree.from_dict({name: dataset(section) for name, section in parts.items()})
