"""Random-walk Metropolis (Metropolis et al. 1953) on the log ratio of two confounded variances, with their sum held.

Where the data fix only the sum, the posterior is thin and curved in a tree's coordinates, and often has an arm for each
leaf. So half of the proposals first swap the two variances: the log ratio d goes to d' = d + e or -d + e, with e
symmetric about zero. With f as in `one_block`, and l the leaves' log variances,

    r = f(t') / f(t) * |dl/dt| / |dl'/dt'|.

The proposal is symmetric in d, and the map from two log variances to their log sum and d has a unit Jacobian. So it is
symmetric in l, r is the ratio of the posterior's densities in l, and the posterior is unchanged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..state import State
from ..target import Target
from .move import LEAST_PROBABILITY, Move, Selection, Transition
from .one_block import update_leaves

# All found by trial.
PROBABILITY = 0.2
LOG_SCALE_MEAN = 0.5  # e is normal with a lognormal scale, so that some steps cross the whole of an arm
LOG_SCALE_SD = 1.0

ON_AN_ARM = 0.4  # acceptance: a step without a swap is half of them, and mostly stands where the likelihood is level
FEWEST_TRANSITIONS = 15  # that give the mean acceptance to about 0.1


@dataclass(frozen=True)
class RatioRandomWalk(Move):
    """Its probability does not go by how far it travels: warm-up may not have met the arm that it is for. That falls
    only where `acceptances` show that the data fix both variances after all."""

    probability: float
    acceptances: tuple[float, ...] = ()

    @classmethod
    def for_model(cls, target: Target) -> Self | None:
        return cls(PROBABILITY) if target.confounded_pairs else None

    def selection(self, target: Target) -> Selection:
        return Selection(initial=1.0, least=self.probability, preference=0.0)

    def __call__(self, state: State) -> Transition:
        rng = state.rng
        pairs = state.target.confounded_pairs
        pair = list(pairs[rng.integers(len(pairs))])
        log_variances = state.at.log_variances.copy()
        first, second = log_variances[pair]
        sign = rng.choice((-1, 1))
        step = rng.standard_normal() * np.exp(LOG_SCALE_MEAN + LOG_SCALE_SD * rng.standard_normal())
        log_ratio = sign * (second - first) + step
        log_shares = -np.logaddexp(0, [log_ratio, -log_ratio])
        log_variances[pair] = np.logaddexp(first, second) + log_shares
        return update_leaves(state, log_variances)

    def tuned(self, transition: Transition, count: int, sweeps: int) -> Self:
        return replace(self, acceptances=(*self.acceptances, transition.acceptance))

    def pooled(self, target: Target, latest: Sequence[Self], recent: Sequence[Self], rounds: int) -> Self:
        acceptances = [each for move in recent for each in move.acceptances]
        if len(acceptances) < FEWEST_TRANSITIONS:
            return self
        part = min(float(np.mean(acceptances)) / ON_AN_ARM, 1)
        return replace(self, probability=max(part**2 * PROBABILITY, LEAST_PROBABILITY))
