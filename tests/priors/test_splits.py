import json

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

import hdlang as hd
from hdlang.priors import spectrum
from hdlang.priors.penalised import SpectralDistance, shrink_split
from hdlang.priors.splits import ignorant_alpha
from tests.helpers import (
    blocks_of,
    frame,
    lattice,
    model,
    row_covariance,
)

SHARES = np.array([0.001, 0.01, 0.1, 0.2, 0.45, 0.8, 0.99, 0.999])


def law_of(bound):
    nodes = bound.lowered.layout.nodes
    return bound.ir.nodes[next(node.parent for node in nodes if node.names.label == "b")].split


def log_density(law, shares=SHARES):
    return law.log_density(np.log(np.c_[1 - shares, shares])) - np.log(shares * (1 - shares))


def test_reference_values(shared, monkeypatch):
    monkeypatch.chdir(shared / "reference")
    reference = json.loads((shared / "reference/split_priors.json").read_text())
    for case in reference["cases"]:
        data = pd.DataFrame(case["data"]).assign(y=lambda rows: np.sin(np.arange(len(rows))))
        law = law_of(hd.Model(case["model"], data))
        np.testing.assert_allclose(log_density(law, np.array(reference["shares"])), case["log_density"], atol=1e-3)
        quantiles = special.expit(law.logit_quantile(reference["probabilities"]))
        np.testing.assert_allclose(quantiles, case["quantiles"], atol=1e-3)


def test_ignorant_alpha():
    assert [ignorant_alpha(count) for count in (2, 3, 8)] == pytest.approx([1, 0.756062, 0.595671], abs=1e-6)


def dense_distance(first, second, share, base):
    basis = linalg.orth(first + second, rcond=1e-10)
    ratio = np.linalg.solve(*(basis.T @ ((1 - w) * first + w * second) @ basis for w in (base, share)))
    return np.sqrt(np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1])


@pytest.mark.parametrize(
    ("terms", "tree", "base"),
    [
        ("rw2(t) as b", "eps | b", 0),
        ("iid(r) + besag(r, graph=G) as b", "eps | u | b", 0),
        ("rw1(t) + rw2(t) as b", "eps | u | b", 0),
        ("known(r, cov=K) + iid(r) as b", "eps | shrink(u, b, median=0.1)", 0),
        ("iid(g) + rw1(t) as b", "eps | balance(u, b, median=0.3, concentration=0.6)", 0.3),
        ("rw1(t) + rw2(t) as b", "eps | balance(u, b, median=0.6, concentration=0.6)", 0.6),
    ],
)
def test_the_law_is_exponential_in_the_dense_distance(terms, tree, base):
    bound = model(f"y ~ {terms}; tree: {tree}")
    first, second = [np.eye(60), *map(row_covariance, blocks_of(bound.ir))][-2:]
    for shares in ([0.65, 0.7, 0.8, 0.9, 0.99], [0.01, 0.05, 0.1, 0.2, 0.25]):
        distance, nudged = (np.array([dense_distance(first, second, w + h, base) for w in shares]) for h in (0, 1e-7))
        heights = log_density(law_of(bound), np.array(shares)) - np.log(np.abs(nudged - distance))
        line = np.polyfit(distance, heights, 1)
        assert line[0] < 0
        np.testing.assert_allclose(heights, np.polyval(line, distance), atol=3e-4)


def test_the_two_limits():
    singular = law_of(model("y ~ x + iid(g) as b; tree: eps | x | b"))
    np.testing.assert_allclose(log_density(singular), stats.beta(0.5, 1).logpdf(SHARES), atol=1e-4)
    same = model("y ~ iid() as b; tree: shrink(eps, b, median=0.5)")
    np.testing.assert_allclose(log_density(law_of(same)), 0, atol=1e-4)
    assert "the data cannot divide the two" in same.explain()


def test_balance_has_its_median_and_concentration():
    logits, below = law_of(
        model("y ~ rw2(t) as b; tree: balance(eps, b, median=0.8, concentration=0.7)")
    ).distribution()
    low, middle, high = np.interp(np.log(4) + np.log([1 / 3, 1, 3]), logits, below)
    assert (middle, high - low) == pytest.approx((0.5, 0.7), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("y ~ iid(g) + iid(h); tree: eps | shrink(u, w, median=0.3)", "cannot exceed 0.25 "),
        ("y ~ iid(); tree: balance(eps, u, median=0.5, concentration=0.4)", "must exceed 0.5 "),
    ],
)
def test_what_cannot_be_reached_gives_its_limit(text, limit):
    with pytest.raises(hd.ModelError, match=limit):
        model(text)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ rw2(i) as b",
        "y ~ iid(i) + besag(i, graph=H) as b; tree: eps | u | b",
        "y ~ iid(i) + iid(g) + rw2(x); tree: eps | ignorant(u, w, rw2(x)) as b",
        "y ~ iid(i) + rw1(t); tree: ignorant(eps, w) | u as b",
        "y ~ iid(i) + rw1(t); tree: balance(ignorant(u, w), eps as b, median=0.5)",
    ],
)
def test_sparse_determinants_give_the_law_that_eigenvalues_do(text, monkeypatch):
    data = frame(1200).assign(i=np.random.default_rng(1).integers(1, 730, 1200))
    by_determinants = law_of(model(text, data, H=lattice(27)))
    monkeypatch.setattr(spectrum, "QUICK_DENSE", 10_000)
    by_eigenvalues = law_of(model(text, data, H=lattice(27)))
    np.testing.assert_allclose(log_density(by_determinants), log_density(by_eigenvalues), atol=1e-3)
    np.testing.assert_allclose(by_determinants.distribution()[1], by_eigenvalues.distribution()[1], atol=1e-3)


def test_a_curve_for_each_of_many_groups_has_the_law_that_eigenvalues_give(monkeypatch):
    data = frame(1500).assign(k=np.arange(1500) % 30)
    by_determinants = law_of(model("y ~ ps(x, by=factor(k)) as b", data))
    monkeypatch.setattr(spectrum, "QUICK_DENSE", 10_000)
    by_eigenvalues = law_of(model("y ~ ps(x, by=factor(k)) as b", data))
    np.testing.assert_allclose(log_density(by_determinants), log_density(by_eigenvalues), atol=1e-3)


def test_a_long_walk_keeps_its_accuracy():
    """The eigenvalues of second differences are those of a free beam, and span fifteen orders here."""
    size = 10_000
    bound = hd.Model("y ~ rw2(t) as b", {"y": np.sin(np.arange(size)), "t": np.arange(size)})
    waves = np.r_[4.730041, 7.853205, np.pi * (np.arange(3, size - 1) + 0.5)]
    variances = (2 * np.sin(waves / size / 2)) ** -4 / blocks_of(bound.ir)[0].field.precision[0, 0]
    expected = shrink_split(SpectralDistance(np.ones(size), np.r_[variances, 0, 0], np.ones(size), 0), 0.25)
    np.testing.assert_allclose(log_density(law_of(bound)), log_density(expected), atol=1e-3)
