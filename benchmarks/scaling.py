"""How the time and memory of a fit grow with the rows: python benchmarks/scaling.py

Each fit is the whole command, from process start, with an empty compile cache. Figures are medians over three seeds.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hdlang

MODEL = "y ~ x1 + rw2(x1) + x2 + rw2(x2); tree: eps | (beta_pc | ignorant(u,w))"


def simulate(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    x1, x2 = rng.uniform(0, 10, (2, rows))
    mean = np.sin(x1) + 0.3 * x2 + 0.05 * (x2 - 5) ** 2
    return pd.DataFrame({"x1": x1, "x2": x2, "g": rng.integers(800, size=rows), "y": rng.normal(mean, 0.5)})


def fit(data: pd.DataFrame, seed: int) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        command = [sys.executable, "-m", "hdlang", "fit", MODEL, "data.csv", "--seed", str(seed)]
        start, environment = time.perf_counter(), {**os.environ, "HDLANG_CACHE": folder}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("The fit failed, or did not converge.")
        return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    for rows in (1000, 100_000):
        seconds, megabytes = np.median([fit(simulate(rows), seed) for seed in (1, 2, 3)], axis=0)
        print(f"Fit of {rows:,} rows: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    data, start = simulate(1_000_000), time.perf_counter()
    hdlang.Model("y ~ rw2(x1) + rw2(x2) + iid(g)", data)
    print(f"Compiling 1,000,000 rows and 1,000 effects: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
