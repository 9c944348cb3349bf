"""Finds a backend by its name. They are only ever imported here, and on demand."""

from __future__ import annotations

import importlib
from types import ModuleType

from hdlang.errors import BackendError, suggestion

BACKENDS = ("native", "numpyro", "stan")
DEFAULT = "numpyro"


def load_backend(name: str, part: str = "") -> ModuleType:
    if name not in BACKENDS:
        raise BackendError(f"Unknown backend '{name}'. {suggestion(str(name), BACKENDS)}")
    return importlib.import_module(f"hdlang_backends.{name}.{part or 'sampler'}")
