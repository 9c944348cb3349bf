"""Links, in forms that stay finite at extreme predictors."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special

from hdlang.arrays import Array, Tensor, namespace

LARGEST_EXPONENT = 300.0  # its exponential can still be squared


def special(*arrays: Tensor) -> Any:
    return scipy.special if namespace(*arrays) is np else importlib.import_module("jax.scipy.special")


def exp(values: Tensor) -> Tensor:
    xp = namespace(values)
    return xp.exp(xp.minimum(values, LARGEST_EXPONENT))


def logistic(values: Array) -> Array:
    """Several times as fast as SciPy's."""
    return 1 / (1 + np.exp(np.minimum(-values, LARGEST_EXPONENT)))


def log_add(one: Tensor, other: Tensor) -> Tensor:
    xp = namespace(one, other)
    if xp is np:  # several times as fast as np.logaddexp
        return np.maximum(one, other) + np.log1p(np.exp(-np.abs(one - other)))
    return xp.logaddexp(one, other)


def softplus(values: Tensor) -> Tensor:
    return log_add(values, 0.0)


@dataclass(frozen=True)
class ProbabilityLink:
    """`logs` gives log p and log(1 - p), and `slopes` their derivatives."""

    logs: Callable[[Tensor], tuple[Tensor, Tensor]]
    slopes: Callable[[Array], tuple[Array, Array]]


def _logit_logs(eta: Tensor) -> tuple[Tensor, Tensor]:
    failure = -softplus(eta)
    return eta + failure, failure


def _logit_slopes(eta: Array) -> tuple[Array, Array]:
    p = logistic(eta)
    return 1 - p, -p


def _probit_logs(eta: Tensor) -> tuple[Tensor, Tensor]:
    return special(eta).log_ndtr(eta), special(eta).log_ndtr(-eta)


def _probit_slopes(eta: Array) -> tuple[Array, Array]:
    half = eta / np.sqrt(2)
    return np.sqrt(2 / np.pi) / scipy.special.erfcx(-half), -np.sqrt(2 / np.pi) / scipy.special.erfcx(half)


def _cloglog_logs(eta: Tensor) -> tuple[Tensor, Tensor]:
    xp = namespace(eta)
    # Below -35, log p is eta to the last digit.
    return xp.where(eta < -35, eta, xp.log(-xp.expm1(-exp(xp.maximum(eta, -35.0))))), -exp(eta)


def _cloglog_slopes(eta: Array) -> tuple[Array, Array]:
    return 1 / scipy.special.exprel(exp(eta)), -exp(eta)


PROBABILITY_LINKS = {
    "logit": ProbabilityLink(_logit_logs, _logit_slopes),
    "probit": ProbabilityLink(_probit_logs, _probit_slopes),
    "cloglog": ProbabilityLink(_cloglog_logs, _cloglog_slopes),
}


def inverse_link(link: str, eta: Tensor) -> Tensor:
    if link in PROBABILITY_LINKS:
        return exp(PROBABILITY_LINKS[link].logs(eta)[0])
    return {"identity": lambda: eta, "log": lambda: exp(eta), "log(df - 2)": lambda: 2 + exp(eta)}[link]()
