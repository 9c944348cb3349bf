"""The Stan code of correlations. It follows `hdlang.priors.correlations`."""

from __future__ import annotations

from collections.abc import Sequence

from hdlang.priors.correlations import LARGEST_ANGLE, LEAST_SLACK, STEP, CorrelationLaw, Lkj

from .program import Program

AUTOREGRESSION = f"""
// An autoregression at a signed distance d from independence: its correlation, the weights of the three parts of its
// precision, and the log determinant for each step. The floor changes nothing that data can see.
tuple(vector, vector, real) autoregression(real d) {{
  real squared = square(d) + 1e-30;
  real cor = d * sqrt(-expm1(-squared) / squared);
  real held = cor * sqrt(1 - {LEAST_SLACK});
  real slack = {LEAST_SLACK} + (1 - {LEAST_SLACK}) * exp(-squared);
  return ([cor]', [1, square(held), -held]' / slack, -log(slack));
}}
"""
SLOPES = f"""
// K slopes whose partial correlations are tanh(angle): their correlations, the lower triangle of the inverse of
// their matrix, and its log determinant.
tuple(vector, vector, real) slopes(int K, vector angle) {{
  vector[rows(angle)] held = fmin(fmax(angle, -{LARGEST_ANGLE}), {LARGEST_ANGLE});
  matrix[K, K] L = rep_matrix(0, K, K);
  matrix[K, K] V = rep_matrix(0, K, K);  // the inverse of L
  vector[rows(angle)] cor;
  vector[rows(angle) + K] inverse;
  for (i in 1:K) {{
    L[i, i] = 1;
    for (j in 1:(i - 1)) {{
      int at = choose(i - 1, 2) + j;
      L[i, j] = L[i, i] * tanh(held[at]);
      L[i, i] /= cosh(held[at]);
      cor[at] = dot_product(L[i, 1:j], L[j, 1:j]);
    }}
    for (j in 1:i) V[i, j] = ((i == j) - dot_product(L[i], V[:, j]')) / L[i, i];
  }}
  for (i in 1:K) for (j in 1:i) inverse[choose(i, 2) + j] = dot_product(V[:, i], V[:, j]);
  return (cor, inverse, 2 * sum(log(cosh(held))));
}}
"""


def add_correlations(program: Program, laws: Sequence[CorrelationLaw], copies: Sequence[float]) -> int:
    """Declares `cor` and the `weights` of the precisions' parts, and returns the number of those."""
    if not laws:
        return 0
    count, parts = sum(law.count for law in laws), [len(law.parts()) for law in laws]
    program.section("data", "Priors on the correlations")
    program.section("model", "Priors on the correlations, and their share of the effects' normalising constant")
    program.add("parameters", f"vector[{count}] angles;  // the correlations' coordinates")
    program.add(
        "transformed parameters", f"vector[{count}] cor;\nvector[{sum(parts)}] weights;\nvector[{len(laws)}] log_det;"
    )
    first = first_part = 1
    for number, (law, repeats, size) in enumerate(zip(laws, copies, parts, strict=True), 1):
        own, weights = f"{first}:{first + law.count - 1}", f"{first_part}:{first_part + size - 1}"
        if isinstance(law, Lkj):
            program.function(SLOPES)
            call, angles = f"slopes({law.size}, {STEP} * angles[{own}])", f"{STEP} * angles[{own}]"
            shapes = program.given(
                f"vector[{law.count}]", f"shapes_{number}", law.shapes(), "of the LKJ's partial correlations"
            )
            program.add("model", f"target += -2 * dot_product({shapes}, log_sum_exp({angles}, -{angles}));")
        else:
            program.function(AUTOREGRESSION)
            call, repeats = f"autoregression({STEP} * angles[{first}])", repeats * (law.size - 1)
            program.add(
                "model",
                f"target += -{program.given('real', f'rate_{number}', law.rate)} * abs({STEP} * angles[{first}]);",
            )
        program.add("transformed parameters", f"(cor[{own}], weights[{weights}], log_det[{number}]) = {call};")
        program.add(
            "model", f"target += {program.given('real', f'copies_{number}', float(repeats))} * log_det[{number}] / 2;"
        )
        first, first_part = first + law.count, first_part + size
    return sum(parts)
