"""Independent draws from the prior, in the shape of chains."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hdlang.ir import IR
from hdlang.priors.forest import draw_log_variances, effect_drawer
from hdlang.sampling.draws import Draws, Tick, join, one_chain


def draw_prior(ir: IR, rng: np.random.Generator, count: int) -> Draws:
    """One chain."""
    log_variances = draw_log_variances(ir.nodes, rng, count)
    correlations, effects = effect_drawer({block.node: block.field for block in ir.blocks}, ir.correlations)(rng, count)
    parts = []
    for predictor in ir.predictors:
        fixed = predictor.fixed
        parts.append(rng.normal(fixed.mean, fixed.sd, (count, len(fixed.sd))) @ fixed.basis.T)
        parts += [(effects[block.node] * np.exp(log_variances[:, block.node] / 2)).T for block in predictor.blocks]
    return one_chain((log_variances, correlations, np.hstack(parts)), {})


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
