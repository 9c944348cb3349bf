"""Well-known analyses of public data."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hdlang as hd
from tests.helpers import assert_agree, assert_mean

SLEEP = "Reaction ~ Days + (1 + Days | Subject)"
LME4 = {
    "sd[intercept | Subject]": 24.7,
    "sd[Days | Subject]": 5.92,
    "cor[intercept, Days | Subject]": 0.07,
    "sd[eps]": 25.6,
}


def sleepstudy_by_importance(data, split):
    """The posterior mass below each of lme4's estimates. Each subject's line is a sufficient statistic."""
    rng, days, s = np.random.default_rng(0), stats.zscore(np.arange(10)), data.Reaction.std(ddof=0)
    rows, design = data.Reaction.to_numpy().reshape(18, 10), np.column_stack([np.ones(10), days])
    lines = rows @ design / 10
    sigma, level, slope = np.exp(rng.uniform(np.log([19, 18, 6]), np.log([35, 85, 45]), (400_000, 3))).T
    cor, signal = rng.uniform(-1, 1, len(sigma)), level**2 + slope**2
    total = sigma**2 + signal
    log_weight = np.log(total) / 2 + np.sqrt(total) * np.log(0.05) / (3 * s) + np.log1p(-(cor**2))
    log_weight += split.log_density(np.log(np.column_stack([sigma**2, signal]) / total[:, None]))
    log_weight += 2 * np.log(level * slope / signal)
    log_weight -= 144 * np.log(sigma) + np.sum((rows - lines @ design.T) ** 2) / (2 * sigma**2)
    between = np.array(
        [[level**2 + sigma**2 / 10, cor * level * slope], [cor * level * slope, slope**2 + sigma**2 / 10]]
    ).T
    mean, scatter = lines.mean(axis=0) - [rows.mean(), 0], 17 * np.cov(lines.T)
    for count, law, squares in (
        (17, between, scatter),
        (1, between / 18 + (2.5 * s) ** 2 * np.eye(2), np.outer(mean, mean)),
    ):
        log_weight -= (count * np.linalg.slogdet(law)[1] + np.sum(np.linalg.inv(law) * squares, axis=(1, 2))) / 2
    at_zero = np.sqrt(level**2 + 2 * days[0] * cor * level * slope + (days[0] * slope) ** 2)
    values = [at_zero, slope / np.arange(10).std(), (cor * level + days[0] * slope) / at_zero, sigma]
    return {label: special.softmax(log_weight) @ (each < LME4[label]) for label, each in zip(LME4, values, strict=True)}


def test_sleepstudy_has_lme4s_estimates_well_inside_its_intervals(shared):
    data = pd.read_csv(shared / "data/sleepstudy/sleepstudy.csv")
    model = hd.Model(SLEEP, data)
    fit = model.fit(ess=2000, seed=0)
    assert fit.converged
    for label, below in sleepstudy_by_importance(data, model.ir.nodes[-1].split).items():
        assert_mean(1.0 * (fit[label] < LME4[label]), below, error=0.003)
        # Each tail has at least twice the mass that a 90% interval leaves out.
        assert 0.1 < below < 0.9


def test_sleepstudy_predicts_alike_in_hours_and_from_2000(shared):
    data = pd.read_csv(shared / "data/sleepstudy/sleepstudy.csv")
    new, views = pd.DataFrame({"Days": [0, 9, 12], "Subject": [308, 335, 1]}), []
    for seed, (times, plus) in enumerate([(1, 0), (24, 0), (1, 2000)]):
        fit = hd.fit(SLEEP, data.assign(Days=data.Days * times + plus), seed=seed)
        assert fit.converged
        draws = fit.predict(new.assign(Days=new.Days * times + plus), "mean", draws=True)
        views.append(dict(enumerate(draws.to_numpy().reshape(3, 4, -1))))
    for view in views[1:]:
        assert_agree(views[0], view, view)


def test_drivers_are_forecast_alike_by_index_and_by_date(shared):
    data, views = pd.read_csv(shared / "data/drivers/drivers.csv"), []
    months = pd.date_range("1969-01-01", periods=len(data), freq="MS")
    for seed, rows in enumerate([data, data.assign(trend=months, seasonal=months)]):
        fit = hd.fit("sqrt(y) ~ belt + rw2(trend) + seasonal(seasonal, period=12)", rows.iloc[:-12], seed=seed)
        assert fit.converged
        assert np.quantile(fit["coef[belt]"], 0.95) < 0
        draws = fit.predict(rows.iloc[-12:], draws=True, original_scale=True)
        last_year = data.y.iloc[-24:-12].to_numpy()
        assert np.abs(draws.mean(axis=1) / last_year - 1).max() < 0.3
        assert np.corrcoef(draws.mean(axis=1), last_year)[0, 1] > 0.8
        assert draws.iloc[-1].std() > 1.3 * draws.iloc[0].std()
        views.append(dict(enumerate(draws.to_numpy().reshape(12, 4, -1))))
    assert_agree(*views, [0, 11])


def test_tokyo_meets_itself_at_the_years_end(shared):
    text = "y ~ rw2(time, period=366); family: binomial(trials=n)"
    fit = hd.fit(text, shared / "data/tokyo/tokyo.csv", seed=1)
    assert fit.converged
    curve = fit.effect("rw2(time)")["mean"].to_numpy()
    assert np.ptp(curve) > 1
    assert abs(curve[0] - curve[-1]) <= np.abs(np.diff(curve)).max()
    assert abs(curve[1] - 2 * curve[0] + curve[-1]) <= 2 * np.abs(np.diff(curve, 2)).max()
    assert fit.predict({"time": [1, 367]}, "p")["mean"].diff().iloc[1] == 0


def test_mcycle_converges_and_its_noise_grows_at_the_impact(shared):
    fit = hd.fit(shared / "benchmark/mcycle.hd", seed=1)
    assert fit.converged
    before, after = fit.predict({"times": [8, 30]}, "sigma")["q50"]
    rows = pd.read_csv(shared / "data/mcycle/mcycle.csv")
    assert before == pytest.approx(rows.accel[rows.times < 13].std(), rel=0.5)
    assert after > 10 * before
