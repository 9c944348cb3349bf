import numpy as np
import pytest
from scipy import linalg, sparse

from hdlang.arrays import gram, incidence, row_kronecker, side_by_side
from hdlang.linalg.constrained import ConstrainedSystem
from hdlang.linalg.field import independent_field, joined
from hdlang.terms.walk import walk_field


@pytest.mark.parametrize(("levels", "groups"), [(8, 5), (30, 400), (700, 3)])
def test_solves_and_determinants_match_the_dense_ones(levels, groups):
    """The sizes reach the dense, the eliminated and the simplicial factor. Both walks leave the level free."""
    rng = np.random.default_rng(0)
    fields = [walk_field(1, np.ones(levels - 1)), walk_field(2, np.ones(5)), independent_field(groups)]
    field = joined(fields)
    data = gram(side_by_side([incidence(rng.integers(each.size, size=900), each.size) for each in fields]))
    basis, values = linalg.null_space(field.constraints.toarray()), rng.normal(size=(field.size, 2))
    offsets = []
    for weight in (0.1, 30):
        matrix = field.precision + weight * data
        system, inner = ConstrainedSystem(matrix, field.constraints, field.free), basis.T @ (matrix @ basis)
        np.testing.assert_allclose(system.solve(values), basis @ np.linalg.solve(inner, basis.T @ values), atol=1e-8)
        offsets.append(system.log_determinant - np.linalg.slogdet(inner)[1])
    assert offsets[0] == pytest.approx(offsets[1], abs=1e-7)


def test_row_kronecker():
    left, right = (sparse.random_array((9, width), density=0.4, rng=width, format="csr") for width in (3, 4))
    expected = [np.kron(a, b) for a, b in zip(left.toarray(), right.toarray(), strict=True)]
    np.testing.assert_array_equal(row_kronecker(left, right).toarray(), expected)
