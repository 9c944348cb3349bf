import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import hdlang as hd
from tests.helpers import FLAT, frame, least_squares_law, model


@pytest.fixture(scope="module")
def line():
    return hd.fit(f"y ~ x; {FLAT}", frame(20), ess=20_000, seed=1)


def test_scores_of_least_squares_have_closed_forms(line):
    new = frame(8, seed=1)
    law, scores = least_squares_law(frame(20), new.x), line.score(new, pointwise=True, level=0.8)
    offsets = np.linspace(0, 15, 15_001)[:, None]
    crps = integrate.trapezoid(
        law.cdf(new.y.to_numpy() - offsets) ** 2 + law.sf(new.y.to_numpy() + offsets) ** 2, dx=1e-3, axis=0
    )
    np.testing.assert_allclose(scores.crps, crps, atol=0.02)
    np.testing.assert_allclose(scores.log_score, -law.logpdf(new.y), atol=0.03)
    np.testing.assert_allclose(scores.mse**0.5, np.abs(law.mean() - new.y), atol=0.01)
    np.testing.assert_allclose(scores.width, law.ppf(0.9) - law.ppf(0.1), rtol=0.03)
    pd.testing.assert_series_equal(line.score(new, level=0.8), scores.mean())


def test_rows_with_no_response_are_not_scored_and_the_index_is_kept(line):
    new = frame(8, seed=1).set_axis(list("abcdefgh"))
    new.loc["c", "y"] = np.nan
    assert "".join(line.score(new, pointwise=True).index) == "abdefgh"


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_the_original_scale_has_a_density_of_its_own(transform):
    fit, grid = hd.fit(f"{transform}(z) ~ x", frame(), seed=1), np.linspace(0.01, 12, 1200)
    scores = fit.score({"x": 0 * grid, "z": grid}, original_scale=True, pointwise=True)
    assert integrate.trapezoid(np.exp(-scores.log_score), grid) == pytest.approx(1, abs=2e-3)
    assert grid[scores.crps.argmin()] == pytest.approx(fit.predict({"x": [0]}, original_scale=True).q50[0], abs=0.1)


def test_an_unseen_level_is_integrated_out_even_beside_tiny_noise():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    x = rng.normal(size=120)
    y = rng.normal(rng.normal(size=30)[g] + rng.normal(size=30)[g] * x, 0.01)
    fit, new = hd.fit("y ~ x + (1 + x | g)", {"y": y, "x": x, "g": g}, ess=2000, seed=1), np.array([0, 3, 6.0])
    sd, slope, cor = fit["sd[intercept | g]"], fit["sd[x | g]"], fit["cor[intercept, x | g]"]
    spread = np.sqrt(sd**2 + 4 * slope**2 + 4 * cor * sd * slope + fit["sd[eps]"] ** 2).ravel()
    exact = stats.norm.pdf(new[:, None], (fit["coef[intercept]"] + 2 * fit["coef[x]"]).ravel(), spread).mean(axis=1)
    scores = fit.score({"y": new, "x": [2] * 3, "g": [99] * 3}, pointwise=True)
    np.testing.assert_allclose(scores.log_score, -np.log(exact), atol=0.5)


def test_a_true_signal_and_a_sum_of_terms():
    data = frame().assign(
        curve=lambda rows: np.sin(rows.t / 2) + 7, signal=lambda rows: 0.5 * rows.x + np.sin(rows.t / 2)
    )
    fit = model("y ~ x + rw2(t) + iid(g)", data).fit(seed=1)
    errors = (fit.predict(kind="mean")["mean"] - data.signal) ** 2
    assert fit.score(data, truth="signal")["mse"] == pytest.approx(errors.mean())
    assert fit.score(truth=data.signal[::-1])["mse"] == pytest.approx(errors.mean())
    for terms, linear in (("t + rw2(t)", True), (["u"], False)):
        curve = fit.effect("rw2(t)", linear=linear)["mean"].to_numpy()[data.t - 1]
        assert fit.score(data[["t", "curve"]], truth="curve", terms=terms)["mse"] == pytest.approx(
            np.var(curve - data.curve)
        )
    assert fit.score(truth=data.t, terms="t")["mse"] == pytest.approx(
        data.t.var(ddof=0) * (fit["coef[t]"].mean() - 1) ** 2
    )


def test_memory_does_not_grow_with_rows_times_draws():
    fit, new = model("count ~ x; family: poisson").fit(seed=1), frame(20_000)
    tracemalloc.start()
    fit.score(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * fit["coef[x]"].size / 5


def test_arviz_gets_log_likelihoods_and_predictions_only_on_request():
    data = frame().assign(count=lambda rows: rows["count"].where(rows.index != 3))
    fit = hd.fit("count ~ x; family: poisson", data, seed=1)
    tree, seen = fit.inference_data(), data.dropna()
    rates = np.exp(fit["coef[intercept]"][..., None] + fit["coef[x]"][..., None] * seen.x.to_numpy())
    np.testing.assert_allclose(tree.log_likelihood.y, stats.poisson.logpmf(seen["count"], rates))
    assert tree.posterior_predictive.y.mean() == pytest.approx(rates.mean(), rel=0.02)
    assert list(tree.posterior_predictive.row) == list(tree.observed_data.row) == list(seen.index)
    assert "log_likelihood" not in fit.idata.children
    assert special.logsumexp(tree.log_likelihood.y[..., 0], b=1 / rates[..., 0].size) == pytest.approx(
        -fit.score(seen[:1])["log_score"]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "has not seen"),
        ({"data": frame().drop(columns="y")}, "no column 'y'"),
        ({"data": frame().assign(y=np.nan)}, "No row has a value"),
        ({"data": frame(), "terms": "x"}, "Give the truth"),
        ({"data": frame(), "truth": "zz"}, "no column 'zz'"),
        ({"truth": "z"}, "give the data"),
        ({"truth": [1, 2]}, "each of the 20 rows"),
        ({"data": frame(), "truth": "z", "terms": "x + w"}, "no term 'w'"),
        ({"data": frame(), "level": 95}, "level must be"),
    ],
)
def test_faults(line, options, words):
    with pytest.raises(hd.HdlangError, match=words):
        line.score(**options)


def test_an_unknown_outcome_is_not_skipped():
    data = frame().assign(event=lambda rows: rows.event.map({0: "no", 1: "yes"}))
    with pytest.raises(hd.DataError, match="neither no nor yes"):
        hd.fit("event ~ x; family: bernoulli", data, seed=1).score({"x": [0, 1], "event": ["yes", "maybe"]})
