"""Writes sections as xarray would, but a piece at a time, and without the time that its import takes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from hdlang.arrays import chunks
from hdlang.results.inference_data import Section


def write_netcdf(path: Path, sections: Mapping[str, Section], attributes: Mapping[str, Any]) -> None:
    with h5netcdf.File(path, "w") as file:
        file.attrs.update(attributes)
        for name, section in sections.items():
            _write(file.create_group(name), section)


def _write(group: h5netcdf.Group, section: Section) -> None:
    group.attrs.update(section.attributes)
    sizes: dict[str, int] = {}
    for dimensions, pieces in section.variables.values():
        sizes.update(zip(dimensions, (*pieces[0].shape[:-1], sum(each.shape[-1] for each in pieces)), strict=True))
    group.dimensions = sizes
    for name, (dimension, values) in section.coordinates.items():
        group.create_variable(
            name, (dimension,), h5py.string_dtype() if values.dtype == object else values.dtype, values
        )
    for name, (dimensions, pieces) in section.variables.items():
        flags = pieces[0].dtype == bool
        variable = group.create_variable(name, dimensions, np.int8 if flags else pieces[0].dtype)
        if flags:
            variable.attrs["dtype"] = "bool"
        extra = [each for each, (own, _) in section.coordinates.items() if own in dimensions and each != own]
        if extra:
            variable.attrs["coordinates"] = " ".join(extra)
        if len(dimensions) < 3 or sum(each.size for each in pieces) < 1e6:
            variable[...] = np.concatenate(pieces, axis=-1)
            continue
        for chain in range(len(pieces[0])):
            for draws in chunks(pieces[0].shape[1], sizes[dimensions[2]]):
                variable[chain, draws] = np.concatenate([each[chain, draws] for each in pieces], axis=-1)
