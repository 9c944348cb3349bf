"""The simulation of Klein (2017): six priors for the variance of one P-spline, at five sizes and for two responses.

The talk does not give its functions or its bounds. These are ours.
"""

from itertools import product

import numpy as np
import pandas as pd
from reporting import Study, panels, show
from scipy.special import expit

import hdlang as hd

FUNCTIONS = {
    "near": lambda x: x + 0.1 * np.sin(np.pi * x),
    "further": lambda x: x + np.cos(np.pi * x),
    "far": lambda x: 1.5 * np.sin(2 * np.pi * x),
}
SIZES = (50, 100, 200, 500, 1000)
BOUND = "(bound=3, alpha=0.01)"
PRIORS = {
    "PC": f"sd[u] ~ pc{BOUND}",
    "Half-normal": f"sd[u] ~ half_normal{BOUND}",
    "Half-Cauchy": f"sd[u] ~ half_cauchy{BOUND}",
    "Uniform": f"sd[u] ~ uniform{BOUND}",
    "IG(1, b)": f"var[u] ~ inv_gamma{BOUND}",
    "IG(0.001, 0.001)": "var[u] ~ inv_gamma(0.001, 0.001)",
}
# Priors that are written out, so that no data set changes them.
OTHER_PRIORS = {
    "gaussian": "prior: coef[*] ~ normal(0, 10); prior: sd[eps] ~ pc(3, 0.05)",
    "bernoulli": "prior: coef[*] ~ normal(0, 10)",
}


def datasets(family: str, function: str, size: int, count: int, seed: int) -> list[pd.DataFrame]:
    x, rng = np.linspace(-1, 1, size), np.random.default_rng([seed, size, len(function), len(family)])
    f = FUNCTIONS[function](x)
    ys = rng.normal(f, 1, (count, size)) if family == "gaussian" else rng.binomial(1, expit(f), (count, size))
    return [pd.DataFrame({"x": x, "f": f, "y": y}) for y in ys]


def measure(fit: hd.Fit, data: pd.DataFrame) -> dict[str, float]:
    """On 50 of the rows, evenly spread."""
    scores = fit.score(data[:: len(data) // 50], truth="f", terms="x + ps(x)", level=0.95)
    return {"MSE": scores["mse"], "Width": scores["width"], "Coverage": scores["coverage"]}


if __name__ == "__main__":
    study = Study(__doc__, replicates=50)
    sizes, functions = (SIZES[:1], ["near"]) if study.quick else (SIZES, list(FUNCTIONS))
    for family, others in OTHER_PRIORS.items():
        models = {name: f"y ~ ps(x); family: {family}; prior: {prior}; {others}" for name, prior in PRIORS.items()}
        cells = {}
        for function, size in product(functions, sizes):
            sets = datasets(family, function, size, study.replicates, study.seed)
            cells[function, size] = study.run(f"{family}_{function}_{size}", models, sets, measure, chains=2)
            show(cells[function, size], 4)
            show(cells[function, size], 4, less="IG(0.001, 0.001)")
        means = pd.concat(cells, names=["function", "size"]).groupby(["function", "model", "size"]).mean()
        figure, axes = panels(3, len(functions), sharex=True, sharey="row")
        for (row, score), (column, function), name in product(enumerate(means), enumerate(functions), PRIORS):
            own, relative = means.loc[function, name][score], score != "Coverage"
            axes[row, column].plot(own / means.loc[function, "IG(0.001, 0.001)"][score] ** relative, ".-", label=name)
            axes[row, column].set(xscale="log", title=f"{function}: {score}" + " over the vague prior's" * relative)
        axes[-1, 0].legend(fontsize="small")
        figure.supxlabel("Rows")
        study.save(figure, family)
