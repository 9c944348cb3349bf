"""Split Hamiltonian Monte Carlo (Shahbaba et al. 2014) for the effects, with delayed rejection.

The mass matrix is g's precision, and the Hamiltonian is split into g's part and the remainder log g - log p. The flow
of g's part is an exact rotation, so time is an angle, and the remainder gives kicks: this is the preconditioned
rotate-kick-rotate integrator of Casas, Sanz-Serna and Shaw (2022). With v the velocity, drawn from g less its mean,

    H(x, v) = -log p(theta, x) + |whitened v|^2 / 2,    r = exp(H(x, v) - H(x', v')).

A trajectory whose error in H is too large is unstable, and is tried again with shorter steps, much as in Modi, Barnett
and Carpenter (2024). The first stable one is the proposal. It is refused unless, from (x', -v'), every earlier stage is
unstable too. Each stage is a reversible map that preserves volume, and that rule makes both ends choose the same stage.
So the posterior is unchanged. If no stage is stable, the transition is a divergence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from hdlang.arrays import Array

from ..state import State
from ..target import Target
from .move import Move, Transition, acceptance_probability
from .tuning import geometric_median, robbins_monro

# The integration time is uniform between these. A quarter of a circle would give an independent draw from g, and a
# little more on average makes up for rejections.
SHORTEST_TIME = 1.3
LONGEST_TIME = 2.1

# The rest were found by trial.
ACCEPTANCE_GOAL = 0.88
FIRST_STEP_SIZE = 0.5
MOST_STEPS = 300  # in the first stage
ROUND_DELAY = 0.25  # of a round's sweeps, added to the tuning's iteration, since longer rounds start nearer the answer
LONGEST_AFTER_DIVERGENCE = 0.5  # a step size
STEPS_PER_VARIANCE_MOVE = 2  # that take about as long as one move of the variances

UNSTABLE_ERROR = 6.0  # in H; a trajectory that gains so much is accepted once in 400
FIRST_UNSTABLE_ERROR = 1.0  # less, since one stiff effect can hold a chain for dozens of draws with an error of 2
STAGES = 4
STAGE_FACTOR = 3  # each stage has this many times the steps of the last, and some more
STAGE_EXTRA_STEPS = 2

ROUNDS_TO_SETTLE = 3  # before which the chains' distance from g's mean says more of their starts than of the posterior
FEWEST_TRANSITIONS = 40  # that can show a width; beside a surrogate, this move is rare
CHANCE_MARGIN = 1.3  # times the log ratio that the widest effect would have by chance
SD_RATIO_FACTOR = 1.5  # the lengthening is the ratio of variances, or this times the ratio of sds if that is less
MOST_LENGTHENING = 30.0
# Where one predictor sets the curvature in another, the posterior has wide tails that warm-up seldom meets.
LEAST_DISTRIBUTIONAL_LENGTHENING = 2.5

TINY = 1e-300  # for an effect that its constraints fix at zero


class Dispersion(NamedTuple):
    """Sums of squares for each effect, over so many `transitions`: of its distance from g's mean, and of its velocity.
    The two agree on average where g is exact. `fourth_powers` are the velocity's."""

    transitions: int = 0
    posterior: Array | float = 0.0
    approximation: Array | float = 0.0
    fourth_powers: Array | float = 0.0

    def plus(self, other: Dispersion) -> Dispersion:
        return Dispersion(
            self.transitions + other.transitions,
            self.posterior + other.posterior,
            self.approximation + other.approximation,
            self.fourth_powers + other.fourth_powers,
        )


@dataclass(frozen=True)
class SplitHMC(Move):
    """`step_size` is the angle between kicks, and is at most `LONGEST_TIME`, so a trajectory has at least one.
    `lengthening` multiplies the longest time, where the posterior is wider than g. `dispersion` is what one chain has
    seen of that in this round."""

    step_size: float
    lengthening: float = 1.0
    dispersion: Dispersion = field(default_factory=Dispersion)

    @classmethod
    def for_model(cls, target: Target) -> Self | None:
        return None if target.conditionally_gaussian else cls(FIRST_STEP_SIZE)

    def selection(self, target: Target) -> None:
        return None

    def __call__(self, state: State) -> Transition:
        rng = state.rng
        time = rng.uniform(SHORTEST_TIME, LONGEST_TIME * self.lengthening)
        steps = min(round(time / self.step_size), MOST_STEPS)
        velocity, squared_speed = state.conditional.colour(state.standard_normal())
        energy = squared_speed / 2 - state.log_density
        evidence = state.effects - state.conditional.mean, velocity

        end = _trajectory(state, state.effects, velocity, time, steps, stage=0)
        first_acceptance = acceptance_probability(energy - end.energy)  # what the step size is tuned by
        unstable_steps: list[int] = []
        # Far from the posterior, a large fall in energy is just what a new chain needs.
        while not (_is_stable(energy, end, len(unstable_steps)) or (state.settling and end.energy < energy)):
            unstable_steps.append(steps)
            if len(unstable_steps) == STAGES:
                return Transition(first_acceptance, steps=sum(unstable_steps), diverging=True, evidence=evidence)
            steps = STAGE_FACTOR * steps + STAGE_EXTRA_STEPS
            end = _trajectory(state, state.effects, velocity, time, steps, stage=len(unstable_steps))

        accepted = rng.random() < acceptance_probability(energy - end.energy)
        if accepted and (state.settling or _is_unstable_backwards(state, end, time, unstable_steps)):
            state.set_effects(end.effects, end.log_density)
        return Transition(first_acceptance, steps=sum(unstable_steps) + steps, evidence=evidence)

    def tuned(self, transition: Transition, count: int, sweeps: int) -> Self:
        step_size = tuned_step_size(self.step_size, transition.acceptance, ACCEPTANCE_GOAL, count, sweeps)
        deviation, velocity = transition.evidence
        squares = np.square(velocity)
        dispersion = self.dispersion.plus(Dispersion(1, np.square(deviation), squares, np.square(squares)))
        return replace(self, step_size=min(step_size, SHORTEST_TIME), dispersion=dispersion)

    def pooled(self, target: Target, latest: Sequence[Self], recent: Sequence[Self], rounds: int) -> Self:
        step_size = geometric_median([move.step_size for move in latest])
        if rounds < ROUNDS_TO_SETTLE:
            return replace(self, step_size=step_size)
        least = LEAST_DISTRIBUTIONAL_LENGTHENING if target.varying_predictors > 1 else 1.0
        lengthening = _lengthening([move.dispersion for move in recent], target.node)
        return replace(self, step_size=step_size, lengthening=max(lengthening, least))

    def shortened(self) -> Self:
        return replace(self, step_size=min(self.step_size / 2, LONGEST_AFTER_DIVERGENCE))

    def longest_scan(self) -> float:
        """A sweep then spends about as long on the variances as on the effects."""
        steps = SHORTEST_TIME * self.lengthening / self.step_size
        return 1 + round(steps / STEPS_PER_VARIANCE_MOVE)


class _End(NamedTuple):
    """Of a trajectory."""

    effects: Array
    velocity: Array
    log_density: float
    energy: float


def _trajectory(state: State, effects: Array, velocity: Array, time: float, steps: int, stage: int) -> _End:
    """Only the first stage has rough gradients, in case it was they that made it unstable."""
    gradient_at = state.target.gradient if stage else state.target.rough_gradient
    conditional = state.conditional
    at = state.at
    step_size = time / steps
    deviation, velocity = _rotated(effects - conditional.mean, velocity, step_size / 2)
    for remaining in reversed(range(steps)):
        gradient = gradient_at(at, conditional.mean + deviation)
        # g's covariance times the gradient of log p - log g.
        acceleration = conditional.noise * conditional.solve(gradient) + deviation
        velocity += step_size * acceleration
        deviation, velocity = _rotated(deviation, velocity, step_size if remaining else step_size / 2)
    effects = conditional.mean + deviation
    log_density = state.target.log_density(at, effects)
    whitened_velocity = conditional.whiten(velocity)
    return _End(effects, velocity, log_density, whitened_velocity @ whitened_velocity / 2 - log_density)


def _rotated(deviation: Array, velocity: Array, angle: float) -> tuple[Array, Array]:
    cos = math.cos(angle)
    sin = math.sin(angle)
    return cos * deviation + sin * velocity, cos * velocity - sin * deviation


def _is_stable(start_energy: float, end: _End, stage: int) -> bool:
    """An energy that is not a number is unstable."""
    return abs(end.energy - start_energy) < (UNSTABLE_ERROR if stage else FIRST_UNSTABLE_ERROR)


def _is_unstable_backwards(state: State, end: _End, time: float, stages: Sequence[int]) -> bool:
    """With each of these numbers of steps."""
    for stage, steps in enumerate(stages):
        backwards = _trajectory(state, end.effects, -end.velocity, time, steps, stage)
        if _is_stable(end.energy, backwards, stage):
            return False
    return True


def tuned_step_size(step_size: float, acceptance: float, goal: float, count: int, sweeps: int) -> float:
    step_size = robbins_monro(step_size, acceptance, goal, iteration=count - 1 + ROUND_DELAY * sweeps)
    return max(step_size, SHORTEST_TIME / MOST_STEPS)


def _lengthening(dispersions: Sequence[Dispersion], node: Array) -> float:
    """From the effect whose posterior is widest against g. `node` has each effect's."""
    total = Dispersion()
    for dispersion in dispersions:
        total = total.plus(dispersion)
    if total.transitions < FEWEST_TRANSITIONS:
        return 1.0
    # The log of each ratio has a variance of about 4 / transitions, and the largest of n normals is near sqrt(2 log n).
    by_chance = np.sqrt(8 * math.log(1 + len(node)) / _effective_transitions(total, node))
    ratios = total.posterior / (total.approximation + TINY)
    variance_ratio = float(np.max(ratios * np.exp(-CHANCE_MARGIN * by_chance)))
    lengthening = min(variance_ratio, SD_RATIO_FACTOR * math.sqrt(variance_ratio))
    return min(max(lengthening, 1), MOST_LENGTHENING)


def _effective_transitions(total: Dispersion, node: Array) -> Array:
    """For each effect. Where its term's variance ranges widely, the few transitions at which that was largest make up
    its sums. The term's kurtosis shows how few, since a normal's is three."""
    term = np.unique(node, return_inverse=True)[1]
    kurtoses = total.transitions * total.fourth_powers / (np.square(total.approximation) + TINY)
    by_term = np.bincount(term, kurtoses) / np.bincount(term)
    return total.transitions * 3 / np.maximum(by_term, 3)[term]
