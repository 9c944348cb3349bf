"""hdlang: a formula language for latent Gaussian models, with variance trees as priors."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from hdlang.errors import BackendError, ConvergenceWarning, DataError, HdlangError, ModelError

if TYPE_CHECKING:
    from hdlang.model import Model, fit
    from hdlang.results.fit import Fit, load

__version__ = "0.1.0.dev0"
__all__ = [
    "BackendError",
    "ConvergenceWarning",
    "DataError",
    "Fit",
    "HdlangError",
    "Model",
    "ModelError",
    "fit",
    "load",
]

# Imported on first use, so that the command line starts at once.
_HOMES = {"Model": "model", "fit": "model", "Fit": "results.fit", "load": "results.fit"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdlang' has no attribute '{name}'")
    return getattr(importlib.import_module(f"hdlang.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
