"""The native backend against NUTS, on hard cases, and at its limits."""

import copy
import runpy

import numpy as np
import pytest
from scipy import special, stats

import hdlang as hd
from hdlang.families import FAMILIES
from hdlang.inference.modes.search import find_modes
from hdlang.inference.target import limits, pilot
from hdlang.inference.target.latent import stack
from hdlang.linalg import cholesky, crossing
from hdlang.terms import TERMS
from hdlang_backends.native.approximation import factor_cache
from hdlang_backends.native.moves import leaf_random_walk, ratio_random_walk
from hdlang_backends.native.sampler import sampler
from tests.helpers import EXAMPLES, assert_agree, assert_mean, forced, frame, model, piloted

HARD = runpy.run_path(str(EXAMPLES.parent / "benchmarks" / "hard.py"))["CASES"]
AGAINST_NUTS = [
    "y ~ x + rw1(t) + bym2(r, graph=G) + known(r, cov=K); tree: eps | balance(x, ignorant(rw1(t), bym2(r), known(r)), "
    "median=0.3)",
    "y ~ (1 + x | g) + seasonal(t, period=4); family: gaussian(se=z)",
    "y ~ ps(x, knots=5); sigma ~ iid(h); family: gaussian",
    "y ~ rw1(h):besag(r, graph=G); family: student; df ~ x",
    "z ~ rw2(t, by=g); family: lognormal",
    "z ~ rw2(t, period=6); family: gamma",
    "z ~ x + iid(g); family: weibull; shape ~ x",
    "I(z / 4) ~ iid(g, by=x); family: beta; phi ~ x",
    "event ~ x + rw2(t); family: bernoulli(link=probit)",
    "hits ~ ar1(t) + (1 + x | g); family: binomial(trials=n, link=cloglog)",
    "count ~ iid(g):ar1(h); family: poisson",
    "count ~ x + iid(g); family: negbin",
    "count ~ iid(t); family: zip; zi ~ x",
    "count ~ rw1(t); family: zinb",
]


def test_the_table_has_every_family_and_term():
    text = "\n".join(AGAINST_NUTS)
    assert all(f"family: {name}" in text for name in FAMILIES)
    assert all(f"{name}(" in text for name in TERMS)


@pytest.mark.parametrize("text", AGAINST_NUTS)
def test_it_agrees_with_nuts(text):
    bound = model(text)
    ours, theirs = bound.fit(backend="native", ess=2000, seed=1), bound.fit(backend="numpyro", ess=2000, seed=1)
    assert ours.converged
    labels = ours.summary(effects=True).index
    assert_agree(ours, theirs, [*ours.summary().index, *labels[labels.str.contains("effect")][::7]])


def test_chains_start_apart_and_adaptation_ends_with_warm_up():
    chains = sampler(
        *piloted(model("count ~ iid(g) + rw1(t); family: poisson").ir), np.random.SeedSequence(1).spawn(16)
    )
    starts = chains.target.variances(np.array([each.point for each in chains.checkpoints])).log_variances
    try:
        chains.warm_up(int)
        before = copy.deepcopy(chains.kernel)
        draws = chains.draw(50, int)
    finally:
        chains.close()
    assert (starts.std(axis=0) > draws.log_variances.std(axis=(0, 1))).all()
    assert repr(chains.kernel) == repr(before)


@pytest.mark.parametrize("name", HARD)
def test_hard_cases_converge_by_default(name):
    """benchmarks/hard.py runs twenty seeds."""
    fit = hd.fit(*HARD[name](np.random.default_rng(101)), seed=101)
    assert (fit.converged, fit.backend) == (True, "native")


def ratings(rng, rows, users, items):
    data = {"a": rng.integers(users, size=rows), "b": rng.integers(items, size=rows)}
    return {**data, "y": rng.normal(rng.normal(0, 0.8, users)[data["a"]] + rng.normal(0, 0.5, items)[data["b"]])}


def test_widely_crossed_terms_are_fitted_under_the_default_tree():
    fit = hd.fit("y ~ iid(a) + iid(b)", ratings(np.random.default_rng(0), 120_000, 5000, 4500), seed=1)
    assert (fit.converged, fit.backend) == (True, "native")
    for label, truth in {"sd[eps]": 1, "sd[iid(a)]": 0.8, "sd[iid(b)]": 0.5, "coef[intercept]": 0}.items():
        assert abs(fit[label].mean() - truth) < 4 * fit[label].std() < 0.06


def test_a_split_over_crossed_terms_is_that_of_exact_determinants(monkeypatch):
    data = ratings(np.random.default_rng(0), 20_000, 1200, 800)
    by_quadrature = hd.Model("y ~ iid(a) + iid(b)", data).ir.nodes[-1].split.table
    monkeypatch.setattr(crossing, "WORTH_GROUPING", np.inf)
    exact = hd.Model("y ~ iid(a) + iid(b)", data).ir.nodes[-1].split.table
    assert 0 < np.abs(by_quadrature - exact)[exact > -30].max() < 2e-3


@pytest.mark.parametrize(
    ("rows", "noise", "prior", "grouped"),
    [(20_000, 1, "", True), (4000, 0.01, "", False), (20_000, 1, "prior: sd[iid(b)] ~ half_normal(0.01)", False)],
    ids=["usual", "poorly connected", "a prior at odds"],
)
def test_crossed_terms_get_a_whole_factor_where_groups_would_not_do(rows, noise, prior, grouped):
    rng = np.random.default_rng(0)
    data = {"a": rng.integers(1200, size=rows), "b": rng.integers(1000, size=rows)}
    data["y"] = rng.normal(rng.normal(size=1200)[data["a"]] + rng.normal(size=1000)[data["b"]], noise)
    ir = hd.Model(f"y ~ iid(a) + iid(b); {prior}", data).ir
    assert stack(ir).grouped
    assert find_modes(ir, stack(ir)).latent.grouped == grouped


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("centred", "y ~ x + z + t + iid(g) + rw1(r); tree: eps | ignorant(beta, iid(g), rw1(r))"),
        ("centred", "y ~ (1 + x | t); family: student"),
        ("surrogate", "hits ~ x + rw2(t) + iid(g); family: binomial(trials=n)"),
        ("grouped", "y ~ x + (1 + x | g) + rw2(t) + iid(r)"),
        ("grouped", "count ~ x + iid(g) + besag(r, graph=G); family: negbin; shape ~ iid(h)"),
        ("reduced", "count ~ rw1(h):besag(r, graph=G) + ps(x, knots=5); family: poisson"),
    ],
)
def test_moves_for_large_models_keep_the_posterior_of_a_small_one(kind, text):
    bound = model(text, frame(120))
    plain = bound.fit(ess=1000, seed=1)
    with forced(kind):
        fit = bound.fit(ess=1000, seed=1)
    assert fit.converged
    assert not np.array_equal(fit.draws.latent[:, :10], plain.draws.latent[:, :10])
    labels = plain.summary(effects=True).index
    assert_agree(fit, plain, [*plain.summary().index, *labels[labels.str.contains("effect")][::17]])


def test_many_rows_bring_a_surrogate_and_rough_gradients_unless_rounding_would_show():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=60_000)
    for mean, rough in ((2, True), (1e12, False)):
        ir = hd.Model("y ~ ps(x); family: poisson", {"x": x, "y": rng.poisson(mean * np.exp(np.sin(6 * x)))}).ir
        chains = sampler(*piloted(ir), [])
        assert chains.kernel.surrogate is not None
        assert (chains.target.rough_likelihood is not chains.target.likelihood) == rough


def test_a_long_walk_is_refused_by_nuts_with_a_backend_that_suits_it():
    data = {"y": np.random.default_rng(0).normal(size=4500), "t": np.arange(4500)}
    with pytest.raises(hd.BackendError, match="The native backend suits it"):
        hd.fit("y ~ rw1(t); tree: ignorant(eps, u)", data, backend="numpyro")


def test_with_no_backend_named_a_model_too_large_goes_to_nuts(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_FACTOR", 0)
    monkeypatch.setattr(pilot, "LONGEST_FACTOR", 0)
    fit = model("y ~ x + iid(g) + rw2(t)").fit(seed=1)
    assert (fit.converged, fit.backend) == (True, "numpyro")
    assert "from numpyro" in fit.run.words()


def test_another_predictors_variances_do_not_depend_on_the_responses_units():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(8), 5)
    data, text = {"t": 8 * g + 1 + g % 3, "g": g}, "y ~ rw1(t); df ~ iid(g); family: student"
    y = rng.normal(rng.normal(size=8)[g])
    assert_agree(*(hd.fit(text, {"y": y * unit, **data}, seed=1) for unit in (1, 1e-6)), ["df_sd[iid(g)]"])


def test_replicates_give_the_residual_sd_beside_a_huge_signal_with_more_levels_than_rows():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(8), 5)
    noise = rng.normal(size=(8, 5))
    data = {"y": 1e6 * rng.normal(size=8)[g] + noise.ravel(), "t": 8 * g + 1 + g % 3}
    fit = hd.fit("y ~ rw1(t); prior: sd[eps] ~ flat; prior: sd[u] ~ pc(mean=1e6)", data, ess=2000, seed=1)
    within = stats.invgamma(31 / 2, scale=5 * noise.var(axis=1).sum() / 2)
    assert_mean(1.0 * (fit["sd[eps]"] ** 2 < within.median()), 0.5)


def test_a_row_that_is_all_but_exact():
    y, se = np.random.default_rng(0).normal(size=30), np.append(2e-7, np.full(29, 0.3))
    text = "y ~ iid(); family: gaussian(se=se); prior: coef[*] ~ flat; prior: sd[u] ~ flat"
    fit = hd.fit(text, {"y": y, "se": se}, ess=4000, seed=1)
    weights = 1 / (np.linspace(0.005, 4, 800)[:, None] ** 2 + se**2)
    total, mean = weights.sum(axis=1), weights @ y / weights.sum(axis=1)
    mass = special.softmax((np.log(weights).sum(axis=1) - np.log(total) - weights @ y**2 + total * mean**2) / 2)
    assert_mean(fit["coef[intercept]"] ** 2, mass @ (mean**2 + 1 / total))
    with pytest.raises(hd.DataError, match="at least 1e-07"):
        hd.Model(text, {"y": y, "se": np.append(1e-9, se[1:])})


TWINS = (
    "y ~ x + iid(g) + iid(k) + iid(h) + rw1(t) + ar1(r); prior: sd[iid(k)] ~ half_normal(1);"
    "tree: eps | balance(ignorant(iid(g), x, ar1(r)), equal(iid(h), rw1(t)), median=0.3)"
)


def test_the_reparameterisation_goes_both_ways():
    target = sampler(*piloted(model(TWINS, frame().assign(k=lambda rows: rows.g + "!")).ir), []).target
    points = np.random.default_rng(0).normal(0, 1.5, (50, target.dimension))
    back = [target.reparameterisation.from_leaves(each) for each in target.variances(points).log_variances]
    np.testing.assert_allclose(back, points[:, :-1], atol=1e-7)


def test_random_walks_on_ratios_and_leaves_keep_the_posterior(monkeypatch):
    bound = model(TWINS, frame().assign(k=lambda rows: rows.g + "!"))
    assert len(sampler(*piloted(bound.ir), []).target.confounded_pairs) == 1
    plain = bound.fit(backend="numpyro", ess=2000, seed=1)
    monkeypatch.setattr(ratio_random_walk, "PROBABILITY", 0.4)
    monkeypatch.setattr(leaf_random_walk, "PROBABILITY_PER_LEAF", 0.1)
    # The autoregression's far tail would take many times as long to reach this ESS as the bulk does.
    assert_agree(bound.sample("native", ess=4000, chains=4, seed=1, max_draws=6000), plain, plain.summary().index)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_cached_factors_keep_the_posterior(family, monkeypatch):
    data = frame(600).assign(k=lambda rows: rows.index // 4)
    bound = model(f"count ~ x + iid(k) + rw2(t) + iid(g); family: {family}", data)
    plain = bound.fit(ess=3000, seed=1)
    monkeypatch.setattr(factor_cache, "WORTH_CACHING", 0)
    monkeypatch.setattr(factor_cache, "BIN_WIDTH", 4)
    monkeypatch.setattr(cholesky, "QUICK", 1)
    assert sampler(*piloted(bound.ir), []).approximation.cache is not None
    assert_agree(bound.fit(ess=3000, seed=1), plain, [*plain.summary().index, "effect[iid(k)][7]", "effect[rw2(t)][3]"])
