"""What warm-up learns about the moves, where a wrong lesson would cost time and not exactness."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from hdlang_backends.native.moves import ratio_random_walk
from hdlang_backends.native.moves.move import LEAST_PROBABILITY, Transition
from hdlang_backends.native.moves.split_hmc import SplitHMC
from hdlang_backends.native.sampler import sampler
from tests.helpers import model, piloted

EFFECTS = 2000


def lengthening(widest, sd_of_log_scale):
    """After transitions whose velocities are right for every effect but the first."""
    rng, move = np.random.default_rng(0), SplitHMC(step_size=1.0)
    for count in range(1, 401):
        deviation, velocity = rng.lognormal(0, sd_of_log_scale) * rng.standard_normal((2, EFFECTS))
        deviation[0] *= widest
        move = move.tuned(Transition(0.9, evidence=(deviation, velocity)), count, 400)
    target = SimpleNamespace(varying_predictors=1, node=np.zeros(EFFECTS, dtype=int))
    return move.pooled(target, [move], [move], rounds=5).lengthening


@pytest.mark.parametrize("sd_of_log_scale", [0, 0.5, 1])
def test_a_variance_that_ranges_widely_does_not_lengthen_trajectories(sd_of_log_scale):
    assert lengthening(1, sd_of_log_scale) < 1.1


@pytest.mark.parametrize("sd_of_log_scale", [0, 0.3])
def test_one_wide_effect_does(sd_of_log_scale):
    assert lengthening(4, sd_of_log_scale) > 2.5


@pytest.mark.parametrize(
    ("terms", "probability"),
    [("iid(g) + iid(k)", ratio_random_walk.PROBABILITY), ("rw1(t) + iid(h)", LEAST_PROBABILITY)],
)
def test_the_ratio_of_two_variances_is_walked_often_only_if_the_data_leave_it_open(terms, probability):
    rng, t = np.random.default_rng(0), np.arange(1000)
    y = np.cumsum(rng.normal(size=1000)) + rng.normal(size=1000)
    data = {"y": y, "t": t, "g": t // 20, "k": -(t // 20), "h": t % 7}
    ir = model(f"y ~ {terms}; prior: sd[u] ~ pc(mean=20); prior: sd[w] ~ pc(mean=20)", data).ir
    with closing(sampler(*piloted(ir), np.random.SeedSequence(1).spawn(4))) as chains:
        chains.warm_up(int)
    (move,) = (each for each in chains.kernel.variance_moves if isinstance(each, ratio_random_walk.RatioRandomWalk))
    assert move.probability == pytest.approx(probability, abs=0.06)
