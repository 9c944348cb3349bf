"""Whether draws have converged."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hdlang.arrays import Array
from hdlang.errors import counted
from hdlang.layout import Layout
from hdlang.results.quantities import Group, quantities
from hdlang.sampling.diagnostics import bulk_ess_and_r_hat, in_batches, rough_r_hat
from hdlang.sampling.draws import Draws

R_HAT = 1.01
DIVERGENT = 0.001
WATCHED = 20  # of a large term's effects


@dataclass(frozen=True)
class Verdict:
    """The worst of each diagnostic, and the quantity that has it."""

    ess: float
    ess_label: str
    r_hat: float
    r_hat_label: str
    divergences: int
    draws: int

    def faults(self, wanted: float) -> list[str]:
        checks = [
            (self.ess >= wanted, f"{self.ess_label} has a bulk ESS of {self.ess:.0f}, below {wanted:g}"),
            (self.r_hat <= R_HAT, f"{self.r_hat_label} has an R-hat of {self.r_hat:.3f}, above {R_HAT}"),
            (not self.diverges, f"{counted(self.divergences, 'transition')} of {self.draws:,} diverged"),
        ]
        return [fault for passed, fault in checks if not passed]

    @property
    def diverges(self) -> bool:
        return self.divergences > DIVERGENT * self.draws


class Judge:
    """Ranking the draws of thousands of effects can cost as much as making them. So the likeliest to fail are tried
    first, and all only once those pass: a pass is always on every quantity."""

    def __init__(self, layout: Layout, wanted: float) -> None:
        self.groups, self.wanted = quantities(layout), wanted
        self.slowest = [np.zeros(0, dtype=int) for _ in self.groups]

    def __call__(self, draws: Draws, last: bool) -> Verdict:
        """The `last` verdict is on every quantity, even if it is a fail."""
        large = [len(group.names) > 3 * WATCHED and group.kind == "effect" for group in self.groups]
        if any(large) and not last:
            watched: list[Array | None] = [old if big else None for old, big in zip(self.slowest, large, strict=True)]
            if (verdict := self._verdict(draws, watched)).faults(self.wanted):
                return verdict
            for place in np.flatnonzero(large):
                rough = in_batches(rough_r_hat, np.moveaxis(self.groups[place].values(draws), 2, 0))
                watched[place] = np.argsort(np.nan_to_num(rough))[-WATCHED:]
            if (verdict := self._verdict(draws, watched)).faults(self.wanted):
                return verdict
        return self._verdict(draws, [None] * len(self.groups))

    def _verdict(self, draws: Draws, chosen: list[Array | None]) -> Verdict:
        """On the chosen places of each group, or on all of them for None."""
        labels: list[tuple[Group, int]] = []
        columns = [np.zeros((2, 0))]
        for number, (group, places) in enumerate(zip(self.groups, chosen, strict=True)):
            if places is not None and not len(places):
                continue
            values = np.moveaxis(group.values(draws), 2, 0)
            values, places = (values, np.arange(len(values))) if places is None else (values[places], places)
            found = in_batches(bulk_ess_and_r_hat, values)
            # An effect that its constraints hold at zero has no say.
            kept = np.array(
                [
                    group.kind != "effect" or r_hat == r_hat or np.ptp(values[place]) != 0
                    for place, r_hat in enumerate(found[1])
                ]
            )
            labels += [(group, place) for place in places[kept]]
            columns.append(found[:, kept])
            self.slowest[number] = places[np.union1d(np.argsort(found[0])[:WATCHED], np.argsort(found[1])[-WATCHED:])]
        ess, r_hat = np.hstack(columns)
        ess, r_hat = np.nan_to_num(ess, nan=0), np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf)
        (slow, slow_place), (far, far_place) = labels[ess.argmin()], labels[r_hat.argmax()]
        size = math.prod(draws.shape)
        return Verdict(
            float(ess.min()), slow.label(slow_place), float(r_hat.max()), far.label(far_place), draws.divergences, size
        )
