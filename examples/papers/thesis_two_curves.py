"""Table 6.3 of Kolaas (2022): four trees for two smooths, each fitted to 10 random points of a 10 by 10 grid.

The thesis has 10 data sets, which is --replicates 10.
"""

import numpy as np
import pandas as pd
from reporting import Study, band, panels, show

import hdlang as hd

FORMULA = "y ~ x1 + rw2(x1) + x2 + rw2(x2); prior: coef[intercept] ~ normal(0, 5.5)"
SLOPES = "prior: coef[x1] ~ normal(0, 10); prior: coef[x2] ~ normal(0, 10)"
TOTAL = f"prior: sd[total] ~ pc(median={2.5**0.5})"
APART = [
    f"prior: sd[{leaf}] ~ pc(median={(2.5 * part) ** 0.5})"
    for leaf, part in {"u": 0.125, "w": 0.125, "eps": 0.75}.items()
]
MODELS = {
    "Independent": "; ".join([FORMULA, SLOPES, *APART]),
    "HD": f"{FORMULA}; {SLOPES}; tree: eps | ignorant(u, w); {TOTAL}",
    "Parsimonious HD": f"{FORMULA}; tree: eps | (beta_pc | ignorant(u, w)); {TOTAL}",
    "Simpson HD": f"{FORMULA}; tree: eps | ignorant(x1 | u, x2 | w); {TOTAL}",
}
TRUTH = {"coef[intercept]": 1, "coef[x1]": -0.2, "coef[x2]": 0.3, "sd[u]": 0.05**0.5, "sd[w]": 1, "sd[eps]": 0.1**0.5}
TARGETS = {"true_mean": None, "f1": "x1 + rw2(x1)", "f2": "x2 + rw2(x2)"}


def datasets(count: int, seed: int) -> list[pd.DataFrame]:
    x2, x1 = np.divmod(np.arange(100), 10)
    drawn, rng = (
        hd.simulate(FORMULA, {"x1": x1 + 1, "x2": x2 + 1}, count, fixed=TRUTH, seed=seed),
        np.random.default_rng(seed),
    )
    f1, f2 = drawn.terms(TARGETS["f1"]), drawn.terms(TARGETS["f2"])
    return [data.assign(y=data.y.where(rng.permutation(100) < 10), f1=f1[k], f2=f2[k]) for k, data in enumerate(drawn)]


def measure(fit: hd.Fit, data: pd.DataFrame) -> dict[str, float]:
    found = {name: fit.score(truth=data[name], terms=terms, level=0.95) for name, terms in TARGETS.items()}
    names = {"true_mean": "Signal", "f1": "f1", "f2": "f2"}
    scores = {
        f"{names[name]} {score}": each[score.lower()] for name, each in found.items() for score in ("MSE", "CRPS")
    }
    return {**scores, "Signal coverage": found["true_mean"]["coverage"]}


if __name__ == "__main__":
    study = Study(__doc__, replicates=200)
    sets = datasets(study.replicates, study.seed)
    scores = study.run("table_6_3", MODELS, sets, measure)
    show(scores)
    show(scores, less="HD")
    figure, axes = panels(2, 4, sharex=True, sharey="row")
    for column, (name, text) in zip(axes.T, MODELS.items(), strict=True):
        fit = hd.fit(text, sets[0], seed=study.seed)
        for panel, x, curve in zip(column, ("x1", "x2"), ("f1", "f2"), strict=True):
            estimate = fit.effect(f"rw2({x})", quantiles=[0.025, 0.975])
            band(panel, estimate.index, estimate, sets[0].groupby(x)[curve].first(), f"{name}: {curve}")
    axes[0, 0].legend()
    study.save(figure, "curves")
