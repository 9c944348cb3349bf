"""Well-known analyses of public data."""

import numpy as np
import pandas as pd
import pytest

import hdlang as hd
from tests.helpers import assert_agree


def test_sleepstudy(shared):
    data = pd.read_csv(shared / "data/sleepstudy/sleepstudy.csv")
    new = pd.DataFrame({"Days": [0, 9, 12], "Subject": [308, 335, 1]})
    views = []
    for seed, (times, plus) in enumerate([(1, 0), (24, 0), (1, 2000)]):
        fit = hd.fit("Reaction ~ Days + (1 + Days | Subject)", data.assign(Days=data.Days * times + plus), seed=seed)
        assert fit.converged
        draws = fit.predict(new.assign(Days=new.Days * times + plus), "mean", draws=True)
        views.append(dict(enumerate(draws.to_numpy().reshape(3, 4, -1))))
        lme4 = {
            "sd[intercept | Subject]": 24.7,
            "sd[Days | Subject]": 5.92,
            "cor[intercept, Days | Subject]": 0.07,
            "sd[eps]": 25.6,
        }
        for label, estimate in lme4.items() if seed == 0 else ():
            assert 0.2 < (fit[label] < estimate).mean() < 0.8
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
