"""A fit in ArviZ's schema. Users' text is only ever a coordinate's value."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from hdlang import __version__
from hdlang.lower.response import read_response, read_trials
from hdlang.results.quantities import Group, quantities

if TYPE_CHECKING:
    from hdlang.results.fit import Fit


def inference_data(fit: Fit) -> xr.DataTree:
    chains, count = fit.draws.shape
    index = {"chain": np.arange(chains), "draw": np.arange(count)}
    by_variable: dict[str, list[Group]] = defaultdict(list)
    for group in quantities(fit.layout):
        by_variable[group.variable].append(group)
    variables: dict[str, Any] = {}
    coordinates: dict[str, Any] = dict(index)
    for variable, groups in by_variable.items():
        values = np.concatenate([group.values(fit.draws) for group in groups], axis=2)
        if groups[0].kind == "constant":
            variables[variable] = ("chain", "draw"), values[..., 0]
            continue
        dimension = f"{variable}_label"
        variables[variable] = ("chain", "draw", dimension), values
        levels = [names.label for group in groups for names in group.names]
        if groups[0].term is None:
            coordinates[dimension] = np.array(levels, dtype=object)
            continue
        terms = [group.term.label for group in groups for _ in group.names if group.term]
        coordinates[dimension] = np.array(
            [f"{term}[{level}]" for term, level in zip(terms, levels, strict=True)], dtype=object
        )
        coordinates[f"{variable}_term"] = dimension, np.array(terms, dtype=object)
        coordinates[f"{variable}_level"] = dimension, np.array(levels, dtype=object)
    about = {"inference_library": "hdlang", "inference_library_version": __version__}
    layout, table = fit.layout, fit.table
    response = read_response(
        layout.family, layout.response, layout.outcomes, read_trials(layout.trials, table, True), table
    )
    rows = np.flatnonzero(~np.isnan(response))
    posterior = xr.Dataset(variables, coordinates, about)
    stats = xr.Dataset({name: (("chain", "draw"), values) for name, values in fit.draws.stats.items()}, index)
    groups_of_tree = {
        "posterior": posterior,
        "observed_data": xr.Dataset({"y": ("row", response[rows])}, {"row": rows}),
    }
    return xr.DataTree.from_dict({**groups_of_tree, **({"sample_stats": stats} if fit.draws.stats else {})})
