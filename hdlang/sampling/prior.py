"""Independent draws from the prior, in the shape of chains."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hdlang.ir import IR
from hdlang.priors.forest import draw_log_variances
from hdlang.sampling.draws import Draws, Tick, join


def draw_prior(ir: IR, rng: np.random.Generator, count: int) -> Draws:
    """One chain."""
    log_variances = draw_log_variances(ir.nodes, rng, count)
    parts = []
    for predictor in ir.predictors:
        fixed = predictor.fixed
        parts.append(rng.normal(fixed.mean, fixed.sd, (count, len(fixed.sd))) @ fixed.basis.T)
        for block in predictor.blocks:
            standard = block.field.colouring()(rng.standard_normal((block.field.rank, count)))
            parts.append((standard * np.exp(log_variances[:, block.node] / 2)).T)
    return Draws(log_variances[None], np.hstack(parts)[None], {})


class PriorSampler:
    warmup = 0

    def __init__(self, ir: IR, seeds: Sequence[np.random.SeedSequence]) -> None:
        self.ir, self.rngs = ir, [np.random.default_rng(seed) for seed in seeds]

    def warm_up(self, tick: Tick) -> None:
        """Independent draws need none."""

    def draw(self, count: int, tick: Tick) -> Draws:
        return join([draw_prior(self.ir, rng, count) for rng in self.rngs], axis=0)

    def shorten_steps(self) -> None:
        """There are no steps."""

    def close(self) -> None:
        """Nothing is held."""
