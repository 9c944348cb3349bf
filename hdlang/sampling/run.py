"""Runs chains until every reported quantity has converged, or a budget is spent."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from hdlang.errors import HdlangError, counted
from hdlang.layout import Layout
from hdlang.results.quantities import quantities
from hdlang.sampling.diagnostics import bulk_ess_and_r_hat, in_batches
from hdlang.sampling.draws import Draws, Sampler, join
from hdlang.sampling.progress import Progress

R_HAT = 1.01
DIVERGENT = 0.001
SHORTENINGS = 4
LEAST_DRAWS = 250
LEAST_BUDGET = 10_000
BUDGET_PER_ESS = 100
MOST_STORED = 40_000_000  # numbers; beyond this, draws are thinned
MOST_CHAINS = 64
MOST_ESS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """`max_draws` is the budget, for each chain after warm-up."""

    ess: float
    chains: int
    seed: int
    max_draws: int


def make_settings(ess: float, chains: int, seed: int | None, max_draws: int | None) -> Settings:
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    limits = {"chains": (chains, 1, MOST_CHAINS), "seed": (seed, 0, 2**63 - 1), "max_draws": (max_draws, 20, 10**9)}
    for name, (value, least, most) in limits.items():
        if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
            raise HdlangError(f"{name} must be a whole number from {least} to {most:,}, and is {value!r}.")
    if not (isinstance(ess, Real) and 1 <= float(ess) <= MOST_ESS):
        raise HdlangError(f"ess must be a number from 1 to {MOST_ESS:,}, and is {ess!r}.")
    budget = max_draws or max(LEAST_BUDGET, math.ceil(BUDGET_PER_ESS * ess / chains))
    return Settings(float(ess), int(chains), int(seed), int(budget))


@dataclass(frozen=True)
class Verdict:
    """The worst of each diagnostic, and the quantity that has it."""

    ess: float
    ess_label: str
    r_hat: float
    r_hat_label: str
    divergences: int
    draws: int

    def faults(self, wanted: float) -> list[str]:
        checks = [
            (self.ess >= wanted, f"{self.ess_label} has a bulk ESS of {self.ess:.0f}, below {wanted:g}"),
            (self.r_hat <= R_HAT, f"{self.r_hat_label} has an R-hat of {self.r_hat:.3f}, above {R_HAT}"),
            (not self.diverges, f"{counted(self.divergences, 'transition')} of {self.draws:,} diverged"),
        ]
        return [fault for passed, fault in checks if not passed]

    @property
    def diverges(self) -> bool:
        return self.divergences > DIVERGENT * self.draws


@dataclass(frozen=True)
class Run:
    """How a fit was made. `seconds` is the time in warm-up and sampling, and `iterations` counts one chain's draws."""

    backend: str
    prior_only: bool
    settings: Settings
    verdict: Verdict
    iterations: int
    seconds: float

    @property
    def converged(self) -> bool:
        return not self.verdict.faults(self.settings.ess)

    def words(self) -> str:
        verdict, settings = self.verdict, self.settings
        made = f"{counted(settings.chains, 'chain')} of {verdict.draws // settings.chains:,} draws"
        if self.prior_only:
            return f"{verdict.draws:,} independent draws from the prior; seed {settings.seed}."
        if self.converged:
            return (
                f"Converged: least bulk ESS {verdict.ess:.0f}, greatest R-hat {verdict.r_hat:.3f}, "
                f"{counted(verdict.divergences, 'divergence')}. {made} from {self.backend}; seed {settings.seed}."
            )
        return (
            f"The fit has NOT converged, so do not rely on it: {'; '.join(verdict.faults(settings.ess))}.\n"
            f"It stopped after {self.iterations:,} draws a chain, with a budget of {settings.max_draws:,} "
            f"({self.backend}; seed {settings.seed}).\n"
            "Try a larger --max-draws (in Python, max_draws=), another backend, tighter priors on the variances, "
            "or fewer terms that explain the same thing."
        )


def judge(layout: Layout, draws: Draws) -> Verdict:
    labels, columns = [], []
    for group in quantities(layout):
        values = group.values(draws)
        varies = np.flatnonzero(np.ptp(values, axis=(0, 1)) != 0) if group.kind == "effect" else range(values.shape[2])
        if len(varies):
            labels += [(group, place) for place in varies]
            columns.append(in_batches(bulk_ess_and_r_hat, np.moveaxis(values, 2, 0))[:, varies])
    ess, r_hat = np.hstack(columns)
    ess, r_hat = np.nan_to_num(ess, nan=0), np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf)
    (slow, slow_place), (far, far_place) = labels[ess.argmin()], labels[r_hat.argmax()]
    size = math.prod(draws.shape)
    return Verdict(
        float(ess.min()), slow.label(slow_place), float(r_hat.max()), far.label(far_place), draws.divergences, size
    )


def run_chains(
    sampler: Sampler, layout: Layout, settings: Settings, progress: Progress, least: int
) -> tuple[Draws, Verdict, int, float]:
    """The draws, their verdict, the iterations made by each chain, and the seconds taken."""
    start = time.perf_counter()
    progress.stage("Warming up", sampler.warmup * settings.chains)
    sampler.warm_up(progress.tick)
    first = max(LEAST_DRAWS, least, math.ceil(1.5 * settings.ess / settings.chains))
    parts: list[Draws] = []
    wanted, thinning, spent, shortenings, words = first, 1, 0, 0, "Sampling"
    while True:
        have = sum(part.shape[1] for part in parts)
        count = min(wanted - have, (settings.max_draws - spent) // thinning)
        progress.stage(words, count * thinning * settings.chains)
        for size in _batches(count, thinning, first):
            part = sampler.draw(size * thinning, progress.tick)
            parts.append(part if thinning == 1 else part.every(thinning))
        spent += count * thinning
        draws = join(parts)
        parts, have = [draws], draws.shape[1]
        verdict = judge(layout, draws)
        left = settings.max_draws - spent
        if not verdict.faults(settings.ess) or left < thinning:
            return draws, verdict, spent, time.perf_counter() - start
        if verdict.diverges and shortenings < SHORTENINGS and left >= first:
            # The draws so far may be biased, so they count as warm-up.
            sampler.shorten_steps()
            parts, wanted, thinning, shortenings, words = [], first, 1, shortenings + 1, "Sampling with smaller steps"
            continue
        if verdict.diverges and len(verdict.faults(settings.ess)) == 1:
            return draws, verdict, spent, time.perf_counter() - start
        # R-hat's excess over one falls as the inverse of the run's length, like the ESS's shortfall.
        growth = max(settings.ess / max(verdict.ess, 1), (verdict.r_hat - 1) / (R_HAT - 1))
        wanted = math.ceil(have * min(max(1.2 * growth, 1.25), 3))
        while wanted > max(3 * first, MOST_STORED / (settings.chains * draws.latent.shape[2])):
            parts, wanted, thinning = [parts[0].every(2)], wanted // 2, 2 * thinning
        words = f"Sampling (ESS {verdict.ess:.0f} of {settings.ess:g}, R-hat {verdict.r_hat:.3f})"


def _batches(count: int, thinning: int, most: int) -> list[int]:
    """Thinned draws come a few at a time, so that the unthinned ones never fill the memory."""
    step = count if thinning == 1 else max(1, most // thinning)
    return [min(step, count - start) for start in range(0, count, step)]
