"""The joint prior of all the variances in a model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hdlang.arrays import Array
from hdlang.ir import Node
from hdlang.priors.scales import ScalePrior


def draw_log_variances(
    nodes: Sequence[Node], rng: np.random.Generator, count: int, improper: ScalePrior | None = None
) -> Array:
    """Independent draws, with a column for each node. `improper` stands in for priors that have none."""
    values = np.empty((count, len(nodes)))
    for place, node in reversed(list(enumerate(nodes))):
        if node.prior is not None:
            prior = node.prior if node.prior.proper or improper is None else improper
            values[:, place] = 2 * np.log(prior.quantile(rng.uniform(1e-16, 1, count)))
        if node.split is not None:
            values[:, node.children] = values[:, [place]] + node.split.draw(rng, count, len(node.children))
    return values
