"""Leave-one-out scores from one fit, by Pareto-smoothed importance sampling."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from hdlang.arrays import Array
from hdlang.errors import HdlangError
from hdlang.scoring.response import Responses

if TYPE_CHECKING:
    from hdlang.results.fit import Fit

LEAST_DRAWS = 100


def loo_scores(fit: Fit, level: float, original_scale: bool = False) -> pd.DataFrame:
    """For each observed row, with its `pareto_k`, and whether that is low enough to be `reliable`."""
    from arviz_stats.base import array_stats

    count, shapes = math.prod(fit.draws.shape), []
    if fit.run.prior_only or count < LEAST_DRAWS:
        raise HdlangError(f"Leaving one out needs at least {LEAST_DRAWS} draws from the posterior.")

    def weigh(log_densities: Array) -> Array:
        # A row that no parameter bears on needs no weights, and has no tail to fit.
        varies = np.ptp(log_densities, axis=1) > 1e-9
        logs, own = np.zeros(log_densities.shape), np.full(len(varies), -np.inf)
        if varies.any():
            with np.errstate(all="ignore"):
                logs[varies], own[varies] = array_stats.psislw(log_densities[varies])
        shapes.append(own)
        return special.softmax(logs, axis=1)

    table = Responses(fit, None, original_scale=original_scale).scores(level, weigh)
    pareto_k = np.concatenate(shapes)
    return table.assign(pareto_k=pareto_k, reliable=1.0 * (pareto_k <= min(0.7, 1 - 1 / math.log10(count))))
