"""Section 3.2 of Kolaas (2022): the CRPS when the prior's total variance, or the curve's share of it, is wrong."""

import pandas as pd
from one_curve import datasets, priors, signal_scores
from reporting import Study, panels, show

TOTALS = (1e-4, 1e-3, 0.01, 0.1, 0.75)
SHARES = (1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.7)
SWEEPS = {"total": (TOTALS, ["Independent", "Ignorance HD", "PC HD"]), "share": (SHARES, ["Independent", "PC HD"])}

if __name__ == "__main__":
    study = Study(__doc__, replicates=20)
    figure, axes = panels(1, 2, sharey=True)
    for panel, (belief, (values, names)) in zip(axes.flat, SWEEPS.items(), strict=True):
        values = values[-2:] if study.quick else values
        sets, columns = datasets(study.replicates, study.seed), {}
        for value in values:
            models = {name: priors(**{belief: value})[name] for name in names}
            columns[f"{value:g}"] = study.run(f"{belief}_{value:g}", models, sets, signal_scores).CRPS
        scores = pd.DataFrame(columns)
        show(scores)
        for name in names:
            own, colour = scores.loc[name], f"C{list(priors()).index(name)}"
            panel.errorbar(values, own.mean(), own.sem(), marker=".", label=name, color=colour)
        panel.set(xscale="log", xlabel=f"The prior's median {belief}")
    axes[0, 0].set_ylabel("CRPS of the signal")
    axes[0, 0].legend()
    study.save(figure, "misspecification")
