"""The transition kernel: all that warm-up tunes."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdlang.arrays import Array
from hdlang.inference.target.approximation import QuadraticExpansion
from hdlang.inference.target.likelihoods import Quadratic

from .approximation.importance import WeightedProposal
from .moves.move import Move


@dataclass(frozen=True)
class Kernel:
    """A sweep is each of the `effect_moves`, and then `scan_length` of the `variance_moves`, chosen at random with
    these `probabilities`. If there is a `surrogate` likelihood, the scan is made under that. A draw is
    `sweeps_per_draw` sweeps.

    Every move leaves the posterior unchanged, and none is chosen by where the chain is. So the kernel leaves it
    unchanged too (Tierney 1994), whatever the values here.
    """

    expansion: QuadraticExpansion
    weighted: WeightedProposal
    variance_moves: tuple[Move, ...]
    probabilities: Array
    effect_moves: tuple[Move, ...]
    scan_length: int
    sweeps_per_draw: int
    surrogate: Quadratic | None = None

    @cached_property
    def _thresholds(self) -> list[float]:
        return np.cumsum(self.probabilities)[:-1].tolist()

    @cached_property
    def has_centred_move(self) -> bool:
        return any(move.centred for move in self.variance_moves)

    def choose(self, rng: np.random.Generator) -> int:
        """The index of a move of the variances."""
        return bisect(self._thresholds, rng.random())

    def shortened(self) -> Kernel:
        return replace(
            self,
            variance_moves=tuple(move.shortened() for move in self.variance_moves),
            effect_moves=tuple(move.shortened() for move in self.effect_moves),
        )
