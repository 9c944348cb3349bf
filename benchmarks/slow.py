"""Ordinary models that are hard to fit quickly: python benchmarks/slow.py ../shared --before PYTHON [NAME ...]

Each fit is the whole command with default settings, beside the same by another install of hdlang. With --growth, each
simulated model is fitted at two sizes instead, the second with ten times the rows, levels or days.
"""

import argparse
import runpy
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import Measured, measure

FAULT = 2  # the exit status of a refusal
SMALLER = {
    "slopes_in_a_tree": {"rows": 2000},
    "correlated_slopes": {"groups": 100, "rows": 2000},
    "curves_by_group": {"groups": 30, "rows": 3000},
    "daily_series": {"days": 1200},
    "tall_additive": {"rows": 100_000},
    "binary_groups": {"rows": 100_000, "groups": 1000},
    "crossed": {"rows": 100_000, "users": 4000, "items": 2000},
    "crossed_binary": {"rows": 40_000, "users": 1200, "items": 600},
}
OTHERS = "patents", "bym2"  # which are left out of the mean


def disease_map(regions: int, folder: Path) -> str:
    rng, side = np.random.default_rng(regions), round(regions**0.5)
    square = 1 + np.arange(side**2).reshape(side, side)
    borders = [np.column_stack([each[:-1].ravel(), each[1:].ravel()]) for each in (square, square.T)]
    np.savetxt(folder / "borders.csv", np.vstack(borders), "%d", ",")
    (i, j), expected = np.divmod(np.arange(side**2), side), rng.uniform(5, 30, side**2)
    y = rng.poisson(expected * np.exp(0.4 * np.sin(i / 9) * np.cos(j / 13) + rng.normal(0, 0.1, side**2)))
    pd.DataFrame({"region": square.ravel(), "E": expected, "y": y}).to_csv(folder / "data.csv", index=False)
    return 'y ~ offset(log(E)) + bym2(region, graph="borders.csv"); family: poisson'


def write_model(name: str, shared: Path, folder: Path, seed: int, **sizes: int) -> Path:
    if name == "patents":
        return shared / "benchmark" / "patents.hd"
    if name == "bym2":
        (folder / "bym2.hd").write_text(f'data: "data.csv"\n{disease_map(10_000, folder)}\n')
    else:
        models = runpy.run_path(str(shared / "slow_models.py"))
        models["write"](folder, name, *models[name](np.random.default_rng(seed), **sizes))
    return folder / f"{name}.hd"


def fit(python: str, name: str, args: Any, **sizes: int) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        model = write_model(name, args.shared.resolve(), Path(scratch), args.seed, **sizes)
        run = measure([python, "-m", "hdlang", "fit", model, "--seed", args.seed], Path(scratch), args.cap)
    if python == sys.executable and run.status and run.seconds < args.cap:
        raise SystemExit(f"{name} failed:\n{run.log}")
    return run


def cell(run: Measured, cap: float) -> str:
    if run.status == FAULT:
        return "refused"
    return f"{'>' if run.seconds >= cap else ''}{run.seconds:.1f} ({run.megabytes:.0f})"


def compare(names: list[str], args: Any) -> None:
    """A run that was capped counts as the time that it had. One that was refused gives no ratio."""
    print("| Model | Ratio | Seconds (peak MB) | Before |\n|---|---|---|---|")
    ratios = {}
    for name in names:
        now, before = fit(sys.executable, name, args), fit(args.before, name, args)
        if before.status != FAULT:
            ratios[name] = before.seconds / now.seconds
        ratio = f"{ratios[name]:.1f}" if name in ratios else ""
        print(f"| `{name}` | {ratio} | {cell(now, args.cap)} | {cell(before, args.cap)} |", flush=True)
    if counted := [ratio for name, ratio in ratios.items() if name not in OTHERS]:
        print(f"\nThe geometric mean of {len(counted)} ratios is {statistics.geometric_mean(counted):.1f}.")


def growth(names: list[str], args: Any) -> None:
    print("| Model | Smaller size | Seconds (peak MB) | Ten times | Time | Memory |\n|---|---|---|---|---|---|")
    for name in filter(SMALLER.__contains__, names):
        small = fit(sys.executable, name, args, **SMALLER[name])
        large = fit(sys.executable, name, args, **{key: 10 * size for key, size in SMALLER[name].items()})
        size = ", ".join(f"{count:,} {key}" for key, count in SMALLER[name].items())
        ratios = f"{large.seconds / small.seconds:.1f} | {large.megabytes / small.megabytes:.1f}"
        print(f"| `{name}` | {size} | {cell(small, args.cap)} | {cell(large, args.cap)} | {ratios} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path, help="the folder that has slow_models.py")
    parser.add_argument("names", nargs="*", default=[*SMALLER, "space_time", "rents", *OTHERS])
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--before", metavar="PYTHON", help="an interpreter that has the other install")
    task.add_argument("--growth", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="of the data and of the fits")
    parser.add_argument("--cap", type=float, default=600)
    args = parser.parse_args()
    (growth if args.growth else compare)(args.names, args)


if __name__ == "__main__":
    main()
