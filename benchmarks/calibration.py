"""Simulation-based calibration of a backend: python benchmarks/calibration.py [NAME ...]

The data sets are small, so that the priors matter. With --wrong, the fitted model's prior is not the simulated one.
"""

import argparse
import sys
import time
from typing import Any

import numpy as np

import hdlang

ROWS = np.arange(36)
DATA = {"x": np.sin(ROWS), "t": ROWS % 9, "g": ROWS // 6, "k": ROWS % 12, "region": ROWS, "E": 2 + ROWS % 5}
MAP = {i: [j for j in range(36) if abs(i // 6 - j // 6) + abs(i % 6 - j % 6) == 1] for i in range(36)}
COEFS = "prior: coef[*] ~ normal(0, 1)"
# A model, and what is changed in it to make a prior wrong.
CASES = {
    "gaussian_tree": (
        "y ~ x + t + rw2(t) + iid(g); tree: shrink(eps, beta | ignorant(u, w), median=0.25)",
        ("median=0.25", "median=0.03"),
    ),
    "poisson_bym2": (
        f"y ~ offset(log(E)) + bym2(region, graph=G); family: poisson; {COEFS}; prior: sd[total] ~ pc(mean=0.5)",
        ("mean=0.5", "mean=0.15"),
    ),
    # A coefficient for every three rows, so that together they say enough of their prior.
    "bernoulli": (
        f"y ~ x + factor(k) + rw1(t) + iid(g); family: bernoulli; {COEFS}",
        ("normal(0, 1)", "normal(0, 2)"),
    ),
    # Few effects beside what the rows say, so that a subsample of them can test a move.
    "binomial": (
        f"y ~ x + iid(g); family: binomial(trials=E); {COEFS}; prior: sd[u] ~ half_normal(0.5)",
        ("normal(0, 1)", "normal(0, 0.3)"),
    ),
    "slopes": (
        f"y ~ x + E + (1 + x + E | t) + iid(g); {COEFS}; prior: sd[total] ~ half_normal(2); prior: cor[t] ~ lkj(1)",
        ("lkj(1)", "lkj(8)"),
    ),
    # A curve and a cycle that are each likely to be absent, so that some data sets give the variances several modes.
    "fast_cycle": (
        f"y ~ rw2(region) as curve + rw2(region, period=5) as cycle; {COEFS}; prior: sd[eps] ~ pc(mean=0.5);"
        "prior: var[curve] ~ inv_gamma(0.2, 1e-5); prior: var[cycle] ~ inv_gamma(0.2, 1e-6)",
        ("1e-6", "1e-3"),
    ),
    "distributional": (
        f"y ~ x + iid(g); {COEFS}; sigma ~ rw1(t); {COEFS}; prior: sd[u] ~ half_normal(0.5)",
        ("half_normal(0.5)", "half_normal(1.5)"),
    ),
}


def run(name: str, replicates: int, wrong: bool = False, **options: Any) -> hdlang.Calibration:
    text, change = CASES[name]
    fitted = text.replace(*change) if wrong else None
    return hdlang.calibrate(text, DATA, replicates, fitted=fitted, objects={"G": MAP}, progress=False, **options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--backend", default="native")
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--max-draws", type=int, help="a chain, for moves that are forced on and so mix slowly")
    parser.add_argument("--wrong", action="store_true")
    args, surprises = parser.parse_args(), 0
    print(
        "| Model | Quantities | p | 90% intervals held | Failed, not converged | Seconds |\n|---|---|---|---|---|---|"
    )
    for name in args.names:
        start = time.perf_counter()
        options = {key: getattr(args, key) for key in ("backend", "seed", "workers", "max_draws")}
        result = run(name, args.replicates, args.wrong, **options)
        surprises += result.passed == args.wrong
        held, faults = result.tests["coverage90"], f"{result.failed}, {result.unconverged}"
        cells = f"{len(held)} | {result.p_value:.2g} | {held.min():.0%} to {held.max():.0%} | {faults}"
        print(f"| {name} | {cells} | {time.perf_counter() - start:.0f} |", flush=True)
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
