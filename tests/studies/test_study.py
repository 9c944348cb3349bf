import os
import runpy
from pathlib import Path

import pandas as pd
import pytest

import hdlang as hd
from hdlang.lower import model as lowering
from tests.helpers import EXAMPLES, frame

MODELS = {"line": "y ~ x", "curve": "y ~ x + rw2(t)"}
CALIBRATED = runpy.run_path(str(EXAMPLES.parent / "benchmarks" / "calibration.py"))


@pytest.fixture(scope="module")
def drawn():
    return hd.simulate(MODELS["curve"], frame(), 3, seed=1)


@pytest.fixture(scope="module")
def serial(drawn):
    return hd.study(MODELS, drawn, seed=1, workers=1)


def test_results_do_not_depend_on_the_workers(drawn, serial):
    pd.testing.assert_frame_equal(hd.study(MODELS, drawn, seed=1, workers=2), serial, check_exact=True)
    assert serial.converged.all()
    assert list(serial.columns[:2]) == ["crps", "mse"]


def test_a_dask_cluster_gives_the_same_results(drawn, serial):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        found = hd.study(MODELS, drawn, seed=1, scheduler=cluster.scheduler_address)
        assert sum(each.n_tasks for each in [cluster.scheduler]) == len(serial)
    pd.testing.assert_frame_equal(found, serial, check_exact=True)


def test_replicates_share_their_compiled_terms_and_their_default_priors(drawn, monkeypatch):
    calls, split = [], lowering.lower_split
    monkeypatch.setattr(lowering, "lower_split", lambda *arguments: calls.append(1) or split(*arguments))
    priors = set()
    hd.study(MODELS["curve"], drawn, lambda fit, _: priors.add(fit.explain().partition("Priors")[2]) or {}, workers=1)
    assert (len(calls), len(priors)) == (1, 1)


def test_failures_are_reported_and_lose_nothing_else():
    def measure(fit, data):
        if len(data) == 30:
            os._exit(1)
        return {"slope": fit["coef[x]"].mean() + 0 // (len(data) - 40)}

    sets = {"good": frame(20), "dies": frame(30), "raises": frame(40), "lacks x": frame()[["y"]], "also good": frame()}
    with pytest.warns(hd.FitFailedWarning, match="3 of 5 fits failed"):
        table = hd.study("y ~ x", sets, measure, workers=2, seed=1).droplevel(0)
    assert list(table.slope.dropna().index) == ["good", "also good"]
    for name, words in {"dies": "process died", "raises": "ZeroDivisionError", "lacks x": "no column 'x'"}.items():
        assert words in table.error[name]


def test_an_interrupted_study_resumes(tmp_path):
    log, stop, journal = str(tmp_path / "log"), str(tmp_path / "stop"), tmp_path / "study.jsonl"

    def measure(fit, data):
        if len(data) == 40 and Path(stop).exists():
            raise KeyboardInterrupt
        with open(log, "a") as file:
            file.write(f"{len(data)} ")
        return {"slope": fit["coef[x]"].mean()}

    sets = [frame(20), frame(30), frame(40)]
    Path(stop).touch()
    with pytest.raises(KeyboardInterrupt):
        hd.study("y ~ x", sets, measure, workers=1, resume=journal)
    Path(stop).unlink()
    journal.write_text(journal.read_text() + '{"key": "cut sh')
    first, again = (hd.study("y ~ x", sets, measure, workers=1, resume=journal) for _ in range(2))
    pd.testing.assert_frame_equal(first, again, check_exact=True)
    hd.study("y ~ x", [frame(20, seed=1), *sets[1:]], measure, workers=1, resume=journal)
    assert Path(log).read_text() == "20 30 40 20 "
    with pytest.raises(hd.DataError, match="left alone"):
        hd.study("y ~ x", sets, resume=log)


@pytest.mark.parametrize("name", ["gaussian_tree", "poisson_bym2", "bernoulli", "fast_cycle", "distributional"])
def test_calibration_passes(name):
    """benchmarks/calibration.py has more replicates, and more models."""
    result = CALIBRATED["run"](name, 20, seed=2, workers=1)
    assert (result.passed, len(result.ranks), result.unconverged) == (True, 20, 0)


@pytest.mark.parametrize(("name", "replicates"), [("gaussian_tree", 50), ("bernoulli", 70)])
def test_calibration_fails_under_a_wrong_prior(name, replicates):
    assert not CALIBRATED["run"](name, replicates, wrong=True, seed=2, workers=1).passed
