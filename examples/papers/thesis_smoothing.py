"""Tables 3.1 and 4.1 of Kolaas (2022): four priors for one smooth, on complete data."""

from one_curve import SIGNAL, N, datasets, priors, signal_scores
from reporting import Study, band, panels, show

import hdlang as hd

if __name__ == "__main__":
    study = Study(__doc__, replicates=100)
    sets = datasets(study.replicates, study.seed)
    scores = study.run("tables_3_1_and_4_1", priors(), sets, signal_scores)
    show(scores, 4)
    show(scores, 4, less="PC HD")
    figure, axes = panels(2, 2, sharex=True, sharey=True)
    for panel, (name, text) in zip(axes.flat, priors().items(), strict=True):
        band(
            panel,
            N,
            hd.fit(text, sets[0], seed=study.seed).predict(kind="mean", quantiles=[0.025, 0.975]),
            SIGNAL,
            name,
        )
        panel.plot(N, sets[0].y, "k.", markersize=3)
    axes[0, 0].legend()
    study.save(figure, "fits")
