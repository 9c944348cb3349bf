"""One sweep of the kernel's moves, for warm-up and for the draws alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .kernel import Kernel
from .moves.move import Transition
from .state import State
from .surrogate import hmc_probability, surrogate_transition

type Step = Callable[[State], Transition]


class Swept(NamedTuple):
    """`choices` has the index of each move of the variances. `surrogate` is the acceptance probability of that
    transition, if the sweep was one."""

    choices: list[int]
    of_variances: list[Transition]
    of_effects: list[Transition]
    surrogate: float | None


def sweep(state: State, kernel: Kernel, variance_moves: Sequence[Step], effect_moves: Sequence[Step]) -> Swept:
    """The moves stand for the kernel's own, which warm-up tunes as it goes. The effects move first, since a new
    chain's are only a draw from g."""
    choices = [kernel.choose(state.rng) for _ in range(kernel.scan_length)]
    scan = [variance_moves[choice] for choice in choices]
    if kernel.surrogate is None:
        of_effects = [move(state) for move in effect_moves]
        return Swept(choices, [move(state) for move in scan], of_effects, None)
    of_effects = [move(state) for move in effect_moves if state.rng.random() < hmc_probability(state.target)]
    acceptance, of_variances = surrogate_transition(state, kernel.surrogate, scan, kernel.has_centred_move)
    return Swept(choices, of_variances, of_effects, acceptance)
