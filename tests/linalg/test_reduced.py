import numpy as np
import pytest

from hdlang.inference.target.approximation import GaussianApproximation
from hdlang.inference.target.density import Density
from hdlang.inference.target.hyperparameters import Unpacked
from hdlang.linalg import reduced
from hdlang.linalg.constrained import ConstrainedSystem
from tests.helpers import frame, lattice, model, piloted


def law_of(bound):
    """The mean, the covariance and a difference of log determinants, of the effects given the variances."""
    ir, latent, pilot = piloted(bound.ir)
    density, nothing = Density(ir, latent, pilot), np.zeros((2, 0))
    approximation = GaussianApproximation(ir, latent, density)
    logs = np.random.default_rng(0).normal(size=(2, len(ir.nodes)))
    at = density.at(nothing, Unpacked(logs, nothing, nothing, np.zeros(2), 0.0))
    one, other = (approximation(at.row(row), approximation.first_quadratic(latent, pilot)) for row in (0, 1))
    root = np.column_stack([one.colour(each)[0] for each in np.eye(one.size)])
    return latent, (one.mean, root @ root.T, one.log_determinant - other.log_determinant)


@pytest.mark.parametrize(
    ("text", "left"),
    [("y ~ ps(x, by=g, knots=5)", 0), ("y ~ rw1(h):besag(k, graph=L)", 4), ("y ~ rw2(t, by=g); sigma ~ rw1(t)", 0)],
)
def test_a_basis_gives_the_same_law_as_kriging(text, left, monkeypatch):
    bound = model(text, frame(200).assign(k=np.arange(200) % 49 + 1), L=lattice(7))
    latent, by_basis = law_of(bound)
    assert latent.kriged.shape[0] == left < latent.field.constraints.shape[0]
    monkeypatch.setattr(reduced, "WORTH_REDUCING", np.inf)
    for ours, theirs in zip(by_basis, law_of(bound)[1], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_complete_basis_solves_as_the_constraints_do():
    _, latent, found = piloted(model("count ~ x + ps(x, by=g, knots=5); family: poisson", frame(200)).ir)
    matrix = found.curvature + latent.precision(found.log_variances)
    lifted = reduced.LiftedSystem(matrix, latent.reduction, latent.reduced_pattern)
    values = np.random.default_rng(0).normal(size=(len(latent.node), 2))
    expected = ConstrainedSystem(matrix, latent.field.constraints, latent.field.free).solve(values)
    np.testing.assert_allclose(lifted.solve(values), expected, atol=1e-8)
