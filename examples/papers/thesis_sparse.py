"""Tables 5.2 and 5.3 of Kolaas (2022): a long gap in the data, and only every seventh point."""

from one_curve import LINEAR_VARIANCE, SIGNAL, N, datasets, priors, signal_scores
from reporting import Study, band, panels, show

import hdlang as hd

KEPT = {"table_5_2": (N <= 7) | (N >= 44), "table_5_3": N % 7 == 1}
MODELS = {
    f"{belief}, {name}": priors(share=share, slope_sd=LINEAR_VARIANCE**0.5)[name]
    for belief, share in (("Basic", 0.25), ("Linear", 0.01))
    for name in ("Independent", "PC HD", "Expanded HD")
}

if __name__ == "__main__":
    study = Study(__doc__, replicates=50)
    for table, kept in KEPT.items():
        sets = datasets(study.replicates, study.seed, kept)
        scores = study.run(table, MODELS, sets, signal_scores)
        show(scores)
        for belief in ("Basic", "Linear"):
            show(scores.loc[[name for name in MODELS if name.startswith(belief)]], less=f"{belief}, PC HD")
        figure, axes = panels(2, 3, sharex=True, sharey=True)
        for panel, (name, text) in zip(axes.flat, MODELS.items(), strict=True):
            estimate = hd.fit(text, sets[0], seed=study.seed).predict(kind="mean", quantiles=[0.025, 0.975])
            band(panel, N, estimate, SIGNAL, name)
            panel.plot(N, sets[0].y, "kx")
        axes[0, 0].legend()
        study.save(figure, table)
