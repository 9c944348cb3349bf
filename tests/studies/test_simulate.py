import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hdlang as hd
from tests.helpers import OBJECTS, frame, run_cli

COVARIATES = frame().drop(columns=["y", "count", "hits", "event"])


def test_parameters_follow_the_prior_and_data_follow_them():
    text = "y ~ x + iid(g); prior: coef[x] ~ normal(1, 2); prior: sd[total] ~ half_normal(3)"
    drawn = hd.simulate(text, COVARIATES, 300, seed=1)
    truth = drawn.truth(effects=True)
    assert stats.kstest(truth["coef[x]"], stats.norm(1, 2).cdf).pvalue > 1e-4
    assert stats.kstest(truth["sd[total]"], stats.halfnorm(scale=3).cdf).pvalue > 1e-4
    noise = []
    for data, (_, true) in zip(drawn, truth.iterrows(), strict=True):
        groups = true[[f"effect[iid(g)][{each}]" for each in data.g]].to_numpy()
        np.testing.assert_allclose(data.true_mean, true["coef[intercept]"] + true["coef[x]"] * data.x + groups)
        noise.append((data.y - data.true_mean) / true["sd[eps]"])
    assert stats.kstest(np.ravel(noise), "norm").pvalue > 1e-4
    assert list(data.columns) == [*COVARIATES.columns, "y", "true_mean"]


def test_fixed_values_are_in_the_summarys_units():
    fixed = {"coef[intercept]": 1, "coef[t]": -0.2, "coef[x]": 0.3, "sd[u]": 0, "sd[eps]": 0}
    text = "y ~ x + t + rw2(t); tree: eps | (beta | u); prior: sd[total] ~ jeffreys"
    data = hd.simulate(text, COVARIATES, fixed={**fixed, "sd[x]": 1, "sd[t]": 1}, seed=1)[0]
    np.testing.assert_allclose(data.y, 1 - 0.2 * data.t + 0.3 * data.x, atol=1e-12)


def test_fixed_totals_shares_correlations_and_constants():
    fixed = {"sd[total]": 2, "share[ar1(t)]": 0.25, "cor[ar1(t)]": 0.9, "shape": 3}
    drawn = hd.simulate("y ~ ar1(t) + iid(g) + iid(h); family: negbin", COVARIATES, 400, fixed=fixed, seed=1)
    truth = drawn.truth(effects=True)
    np.testing.assert_allclose(truth[["sd[ar1(t)]", "shape"]], [[1, 3]] * 400)
    np.testing.assert_allclose(truth["sd[iid(g)]"] ** 2 + truth["sd[iid(h)]"] ** 2, 3)
    assert truth["effect[ar1(t)][4]"].corr(truth["effect[ar1(t)][5]"]) == pytest.approx(0.9, abs=0.04)
    series = truth.loc[7, [f"effect[ar1(t)][{each}]" for each in COVARIATES.t]].to_numpy()
    np.testing.assert_allclose(drawn.terms("ar1(t)")[7], series - series.mean())


def test_a_replicate_does_not_depend_on_how_many_there_are():
    few, many = (hd.simulate("y ~ bym2(r, graph=G)", COVARIATES, n, seed=1, objects=OBJECTS) for n in (3, 60))
    pd.testing.assert_frame_equal(few[2], many[2])
    assert not many[2].y.equals(many[27].y)


def test_labels_transforms_and_empty_responses_are_kept():
    data = frame().assign(event=lambda rows: rows.event.map({0: "no", 1: "yes"}).where(rows.index > 2))
    events = hd.simulate('event ~ 1; family: bernoulli(success="no")', data, fixed={"coef[intercept]": 30})[0].event
    assert (events.isna().sum(), set(events.dropna())) == (3, {"no"})
    sizes = hd.simulate("log(z) ~ 1", data, fixed={"coef[intercept]": 2, "sd[eps]": 0})[0].z
    np.testing.assert_allclose(sizes, np.exp(2))


@pytest.mark.parametrize(
    ("text", "fixed", "words"),
    [
        ("y ~ iid(g)", {"sd[total]": 1, "sd[eps]": 2}, "together with the other"),
        ("y ~ iid(g)", {"sd[eps]": -1}, "from 0 to inf"),
        ("y ~ iid(g)", {"sd[epz]": 1}, "sd\\[eps\\]"),
        ("y ~ iid(g)", {"effect[iid(g)][a]": 1}, "follows from"),
        ("y ~ x; family: student", {"df": 1}, "outside its range"),
        ("y ~ x; prior: coef[*] ~ flat", {"coef[x]": 1}, "improper"),
        ("I(z + 1) ~ x", {}, "Only y, log"),
    ],
)
def test_faults(text, fixed, words):
    with pytest.raises(hd.HdlangError, match=words):
        hd.simulate(text, COVARIATES, fixed=fixed)


def test_the_command_keeps_codes_and_overwrites_nothing(tmp_path):
    (tmp_path / "rows.csv").write_text("x,code,note,day\n1,01001,=1+1,2024-01-31\n2,01002,b,2024-02-01\n3,01001,c,\n")
    arguments = ["simulate", "y ~ x + iid(code)", "rows.csv", "-n", 2, "--fix", "sd[eps]=0.5", "--seed", 1]
    printed = run_cli(*arguments, cwd=tmp_path).stdout
    assert printed.splitlines()[1].startswith("1,1,01001,'=1+1,2024-01-31,")
    assert run_cli(*arguments, "-o", "sets", cwd=tmp_path).returncode == 0
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "sets/data_2.csv").y, pd.read_csv(io.StringIO(printed)).y[3:])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "sets/truth.csv")["sd[eps]"], 0.5)
    assert "nothing was written" in run_cli(*arguments, "-o", "sets", cwd=tmp_path).stderr
