"""A fit as one netCDF file: ArviZ's groups, and a group `hdlang` with all else that prediction needs."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from hdlang.arrays import Array
from hdlang.data.files import missing_file
from hdlang.errors import DataError
from hdlang.layout import Layout
from hdlang.results.codec import Packed, decode, encode
from hdlang.results.inference_data import Section, sections
from hdlang.results.netcdf import write_netcdf
from hdlang.sampling.draws import Draws

if TYPE_CHECKING:
    from hdlang.results.fit import Fit

FORMAT = 1
MARK = "hdlang_format"


def check_destination(path: Path) -> None:
    """Finds, before any work is spent, what would stop a fit from being saved here."""
    try:
        if path.exists() and (not path.is_file() or _format(path) is None):
            raise DataError(f"{path} exists and is not an hdlang fit, so it is left alone. Choose another name.")
        with tempfile.TemporaryFile(dir=path.resolve().parent):
            pass
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None


def save(fit: Fit, path: Path) -> None:
    check_destination(path)
    arrays: Packed = {}
    own = ~_in_posterior(fit.layout, fit.draws.latent.shape[2])
    state = {
        "layout": fit.layout,
        "table": fit.table,
        "run": fit.run,
        "explanation": fit.explanation,
        "log_variances": fit.draws.log_variances,
        "correlations": fit.draws.correlations,
        "latent": fit.draws.latent[..., own],
        "latent_size": len(own),
    }
    text = np.frombuffer(json.dumps(encode(state, arrays)).encode(), dtype=np.uint8)
    variables = {f"array_{name}": ((f"length_{name}",), list(pieces)) for name, pieces in arrays.items()}
    own_section = Section({"state": (("byte",), [text]), **variables})
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        write_netcdf(partial, {**sections(fit), "hdlang": own_section}, {MARK: FORMAT, "model": fit.text})
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)


def load(path: Path) -> dict[str, Any]:
    """The fields of a `Fit`. h5py reads them directly, which spares the import of xarray."""
    if not path.exists():
        raise missing_file(path)
    version = _format(path)
    if version is None:
        raise DataError(f"{path} is not an hdlang fit, or it is damaged.")
    if version > FORMAT:
        raise DataError(f"{path} was saved by a later hdlang (format {version}; this reads {FORMAT}). Upgrade hdlang.")
    try:
        with h5py.File(path, "r") as file:
            return _read(file)
    except (OSError, KeyError, IndexError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise DataError(f"{path} is damaged and cannot be read ({error}).") from None


def _read(file: h5py.File) -> dict[str, Any]:
    group = file["hdlang"]
    arrays = {name.removeprefix("array_"): group[name][()] for name in group if name.startswith("array_")}
    state = decode(json.loads(group["state"][()].tobytes()), arrays)
    layout, log_variances = state["layout"], state.pop("log_variances")
    latent = np.empty((*log_variances.shape[:2], state.pop("latent_size")))
    latent[..., ~_in_posterior(layout, latent.shape[2])] = state.pop("latent")
    for predictor in layout.predictors:
        start = 0
        for term in predictor.random:
            stop = start + len(term.basis.levels())
            if term.readout() is None:
                latent[..., term.start : term.stop] = file[f"posterior/{predictor.prefix}effect"][..., start:stop]
            start = stop
    stats = {name: values[()] for name, values in file.get("sample_stats", {}).items() if values.ndim == 2}
    if "diverging" in stats:
        stats["diverging"] = stats["diverging"].astype(bool)
    text = file.attrs["model"]
    draws = Draws(log_variances, state.pop("correlations"), latent, stats)
    return {**state, "text": text.decode() if isinstance(text, bytes) else text, "draws": draws}


def _in_posterior(layout: Layout, size: int) -> Array:
    """The part of the latent vector that the posterior group holds already."""
    held = np.zeros(size, dtype=bool)
    for term in (term for predictor in layout.predictors for term in predictor.random):
        held[term.start : term.stop] = term.readout() is None
    return held


def _format(path: Path) -> int | None:
    try:
        with h5py.File(path, "r") as file:
            return int(np.asarray(file.attrs[MARK]).item())
    except (OSError, KeyError, TypeError, ValueError, RuntimeError):
        return None
