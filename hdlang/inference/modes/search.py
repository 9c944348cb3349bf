"""Looks for the modes of the variances that hold some of the posterior's mass.

A smooth of a fast cycle has one mode where all is noise and one where the curve is real, and no diagnostic can see the
one that no chain is in. So from each mode, starting with the pilot's, the search profiles the marginal posterior along
each leaf's variance, and climbs every peak that it passes.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from hdlang.arrays import Array
from hdlang.inference.modes.climb import Climber
from hdlang.inference.modes.laplace import Laplace
from hdlang.inference.modes.leaves import LeafCoordinates
from hdlang.inference.modes.profile import SHALLOW, peaks_above, peaks_below, saturations
from hdlang.inference.modes.walls import draw_walls
from hdlang.inference.target.latent import Latent
from hdlang.inference.target.limits import can_factor
from hdlang.inference.target.linking import relinked
from hdlang.inference.target.pilot import Pilot, run_pilot
from hdlang.ir import IR
from hdlang.ir.collapse import check_noise
from hdlang.linalg.crossing import SHARED

NEGLIGIBLE = 10.0  # the log of the greatest mass over a mode's that gets no chains: about 1 in 20,000
# Laplace's method can misjudge a log mass by so much, and by so much more for each degree of freedom gained or lost.
DOUBT, DOUBT_A_FREEDOM = 3.0, 0.2
UNEXPLORED = 20.0  # a mode with a log mass this far below the greatest is not searched from
RESISTANCE = 15.0  # in the log prior, which is far less than hundreds of levels can put against it
PRIOR_STEPS = np.arange(-30.0, 31.0)  # in a log variance
MISPLACED = 3.0  # in the log posterior: a pilot that is no further below its mode is as high as a typical draw
MOST_MODES = 32  # five smooths that are each in doubt


class Modes(NamedTuple):
    """A pilot for each mode, the largest first, with rough masses. `left_out` is the mass of any that were too many.

    `latent` is the one to sample, with grouped or whole factors as the pilot suggests.
    With one mode there is no need of `laplace`.
    """

    latent: Latent
    pilots: list[Pilot]
    masses: Array
    left_out: float = 0.0
    laplace: Laplace | None = None


@dataclass
class _Mode:
    climber: Climber
    log_mass: float
    explored: bool = False


@np.errstate(all="ignore")
def find_modes(ir: IR, latent: Latent) -> Modes:
    pilot = run_pilot(ir, latent)
    if latent.grouped and can_factor(latent):
        latent = relinked(latent, pilot, at_any_cost=_prior_resists(ir, latent, pilot))
    alone = Modes(latent, [pilot], np.ones(1))
    if not ir.nodes or not can_factor(latent):
        return alone
    laplace = Laplace(ir, latent, pilot)
    search = _Search(laplace)
    search.run()
    modes = sorted(search.modes, key=lambda mode: -mode.log_mass)
    if modes:
        top = modes[0].climber.state
        check_noise(ir, latent.likelihood.predictors(laplace.density.centre + top.effects, top.at.log_variances))
    # The pilot takes every correlation to be zero, and stops short on a long ridge between two terms of many levels.
    if len(modes) < 2 and not (modes and modes[0].climber.state.height > search.pilot_height + MISPLACED):
        return alone
    modes = [mode for mode in modes if _may_matter(mode, modes[0])]
    masses = special.softmax([mode.log_mass for mode in modes])
    kept = [mode.climber for mode in modes[:MOST_MODES]]
    pilots = [laplace.as_pilot(each.state, each.freedom) for each in kept]
    if len(modes) == 1:
        return Modes(latent, pilots, masses)
    pilots = [replace(each, basin=basin) for each, basin in zip(pilots, draw_walls(kept, search.valleys), strict=True)]
    return Modes(latent, pilots, masses[:MOST_MODES], float(masses[MOST_MODES:].sum()), laplace)


def _wide_leaves(ir: IR, latent: Latent) -> set[int]:
    """Under grouped factors, Laplace's method is too rough to search the groups' independent terms, or the residual."""
    if (groups := latent.pattern.groups) is None:
        return set()
    smooths = {each.node for each in ir.random if not each.field.independent}
    return {*latent.node[groups != SHARED].tolist(), *ir.residuals} - smooths


def _prior_resists(ir: IR, latent: Latent, pilot: Pilot) -> bool:
    """Whether a wide term's variance could have a second mode, where its prior would rather have it."""
    coordinates, wide = LeafCoordinates(ir), _wide_leaves(ir, latent)
    point = coordinates.points(pilot.log_variances[None])
    for place in (place for place, leaves in enumerate(coordinates.moved_by) if wide.issuperset(leaves)):
        points = np.repeat(point, len(PRIOR_STEPS), axis=0)
        points[:, place] += PRIOR_STEPS
        if not np.nanmax(coordinates(points)[1]) - coordinates(point)[1][0] < RESISTANCE:
            return True
    return False


def _may_matter(mode: _Mode, largest: _Mode) -> bool:
    doubt = 0.0
    if not mode.climber.laplace.exact:
        doubt = DOUBT + DOUBT_A_FREEDOM * np.abs(mode.climber.freedom - largest.climber.freedom).sum()
    return mode.log_mass > largest.log_mass - NEGLIGIBLE - doubt


class _Search:
    """`valleys` has, for each coordinate, the values at which a profile dipped between two peaks."""

    def __init__(self, laplace: Laplace) -> None:
        self.laplace = laplace
        self.modes: list[_Mode] = []
        self.pilot_height = -np.inf
        self.valleys: dict[int, list[float]] = defaultdict(list)
        ir, moved_by = laplace.ir, laplace.coordinates.moved_by
        self.smooths = [each.node for each in ir.random if not each.field.independent]
        wide = _wide_leaves(ir, laplace.latent)
        self.places = [place for place, leaves in enumerate(moved_by) if not wide.issuperset(leaves)]

    def run(self) -> None:
        state = self.laplace.first_state() if self.places else None
        if state is None:
            return
        self.pilot_height = state.height
        self._climb(Climber(self.laplace, state))
        self._climb_from_flexible_smooths()
        if self.laplace.lone_correlations:
            # An autoregression that has taken up a cycle does not give it back to a smooth by small steps.
            uncorrelated = Climber(self.laplace, state)
            uncorrelated.correlations = []
            self._explore(uncorrelated, [place for place in self.places if self._is_smooth(place)])
        for _ in range(2 * MOST_MODES):
            floor = max(mode.log_mass for mode in self.modes) - UNEXPLORED
            waiting = [mode for mode in self.modes if not mode.explored and mode.log_mass > floor]
            if not waiting:
                return
            largest = max(waiting, key=lambda mode: mode.log_mass)
            largest.explored = True
            self._explore(largest.climber, self.places)

    def _is_smooth(self, place: int) -> bool:
        return not set(self.laplace.coordinates.moved_by[place]).isdisjoint(self.smooths)

    def _is_independent(self, place: int) -> bool:
        """Whether it is the variance of independent effects, and neither a smooth's nor the residual's."""
        return set(self.laplace.coordinates.moved_by[place]).isdisjoint([*self.smooths, *self.laplace.ir.residuals])

    def _climb_from_flexible_smooths(self) -> None:
        """Smooths share the noise, so together they can pay their way where none does alone."""
        if len(self.smooths) < 2:
            return
        first, coordinates = self.modes[0].climber, self.laplace.coordinates
        logs = first.state.at.log_variances.copy()
        logs[self.smooths] = np.maximum(logs, saturations(first))[self.smooths]
        point = np.append(coordinates.points(logs[None])[0], first.state.point[coordinates.size :])
        state = self.laplace.state(self.laplace.variances(point[None]).row(0), first.state.expansion)
        if state is not None:
            self._climb(Climber(self.laplace, state))

    def _explore(self, start: Climber, places: list[int]) -> None:
        saturated = saturations(start)
        for place in places:
            highest = max(each.climber.state.height for each in self.modes)
            above = peaks_above(start, place, highest, saturated)
            for peak in (*above, *peaks_below(start, place, highest, self._is_independent(place))):
                self.valleys[place].append(peak.valley)
                if not any(_close(peak.climber, each.climber) for each in self.modes):
                    self._climb(peak.climber)

    def _climb(self, climber: Climber) -> None:
        climber.climb()
        known = next((each for each in self.modes if _close(climber, each.climber)), None)
        known = known or next((each for each in self.modes if self._joined(climber, each.climber)), None)
        if known is None:
            self.modes.append(_Mode(climber, climber.log_mass()))
        elif climber.state.height > known.climber.state.height + SHALLOW:
            known.climber, known.log_mass, known.explored = climber, climber.log_mass(), False

    def _joined(self, one: Climber, other: Climber) -> bool:
        """Whether the straight way between two peaks has no valley."""
        floor = min(one.state.height, other.state.height) - SHALLOW
        for part in (0.5, 0.25, 0.75):
            point = one.state.point + part * (other.state.point - one.state.point)
            state = self.laplace.state(self.laplace.variances(point[None]).row(0), one.state.expansion)
            if state is None or state.height < floor:
                return False
        return True


def _close(one: Climber, mode: Climber) -> bool:
    gaps = (one.state.point - mode.state.point)[: mode.coordinates.size]
    return bool((np.abs(gaps) < mode.spreads()).all())
