"""The whole pipeline: text, specification, IR, draws, fit."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hdlang.data.files import read_text
from hdlang.data.reading import read_table
from hdlang.data.resources import Resources
from hdlang.data.table import Table
from hdlang.errors import ConvergenceWarning, DataError, ModelError, Source
from hdlang.explain import Explanation, explain
from hdlang.ir import IR
from hdlang.lower.model import Lowered, lower
from hdlang.lower.propriety import check_posterior, check_prior
from hdlang.results.fit import Fit
from hdlang.sampling.backends import THRIFT, load_backend, start_sampler
from hdlang.sampling.prior import PriorSampler
from hdlang.sampling.progress import Progress
from hdlang.sampling.run import Run, make_settings, run_chains
from hdlang.spec.model import ModelSpec, read_model
from hdlang.syntax.nodes import columns_in

DEFAULT_ESS = 400
DEFAULT_CHAINS = 4
PRIOR_DRAWS = 4000


class Model:
    """A model's text, or the path of a `.hd` file, bound to data.

    `data` is a frame, a dict of columns or a file's path; by default it is what the text's `data:` names. `objects`
    has the graphs and matrices that the text names. `drop_missing` drops rows with an empty covariate.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        data: Any = None,
        *,
        objects: Mapping[str, Any] | None = None,
        drop_missing: bool = False,
    ) -> None:
        self.path = model_path(model)
        source = (
            Source(str(model).replace("\r\n", "\n"))
            if self.path is None
            else Source(read_text(self.path), str(self.path))
        )
        self.text = source.text
        self.spec = read_model(source)
        resources = Resources(Path() if self.path is None else self.path.parent, objects or {})
        if data is None and self.spec.data is not None:
            data = resources.path(self.spec.data.text)
        self.table: Table | None = None
        self.dropped = 0
        self._lowered: Lowered | None = None
        if data is not None:
            self.table, self.dropped = _usable_rows(self.spec, data, drop_missing)
            with _singular_as_fault():
                self._lowered = lower(self.spec, self.table, resources)
                if self._lowered.ir.observed.any():
                    check_posterior(self._lowered)

    @property
    def lowered(self) -> Lowered:
        if self._lowered is None:
            raise DataError('The model has no data. Give a table with it, or name one in its text: `data: "file.csv"`.')
        return self._lowered

    @property
    def ir(self) -> IR:
        return self.lowered.ir

    def __repr__(self) -> str:
        return self.explain()

    def explain(self) -> Explanation:
        """The model as it was understood: its terms, levels, trees and priors."""
        return explain(self.spec, self._lowered, self.table, self.dropped)

    def fit(
        self,
        *,
        backend: str | None = None,
        ess: float = DEFAULT_ESS,
        chains: int = DEFAULT_CHAINS,
        seed: int | None = None,
        max_draws: int | None = None,
        prior_only: bool = False,
        progress: bool = True,
    ) -> Fit:
        """Samples until every reported quantity has a bulk ESS of `ess` and an R-hat of at most 1.01.

        A fit that reaches `max_draws` in each chain first is returned too, with a warning.
        """
        lowered, settings = self.lowered, make_settings(ess, chains, seed, max_draws)
        assert self.table is not None
        if prior_only:
            check_prior(lowered)
        else:
            self._require_response()
        seeds = np.random.SeedSequence(settings.seed).spawn(settings.chains)
        # Chains are the parallel work; threads inside BLAS would only fight them.
        with Progress(progress) as bar, _singular_as_fault(), threadpool_limits(1):
            name, sampler = (
                ("prior", PriorSampler(self.ir, seeds)) if prior_only else start_sampler(backend, self.ir, seeds)
            )
            settings = make_settings(ess, chains, settings.seed, max_draws, THRIFT.get(name, 1))
            with closing(sampler):
                least = PRIOR_DRAWS // settings.chains if prior_only else 0
                draws, *outcome = run_chains(sampler, lowered.layout, self.ir.latent_size, settings, bar, least)
        run = Run(name, prior_only, settings, *outcome)  # type: ignore[arg-type]
        if not run.converged:
            warnings.warn(run.words(), ConvergenceWarning, stacklevel=2)
        return Fit(self.text, self.explain(), lowered.layout, self.table, draws, run)

    def stan_code(self) -> str:
        """The Stan program. It has none of the data's numbers or names."""
        return self.stan_export.code

    def stan_data(self) -> dict[str, Any]:
        """The Stan program's data, ready for cmdstanpy or for JSON."""
        return self.stan_export.data

    @cached_property
    def stan_export(self) -> Any:
        self._require_response()
        with _singular_as_fault():
            return load_backend("stan", "export").export(self.ir, self.lowered.layout)

    def _require_response(self) -> None:
        if not self.ir.observed.any():
            raise DataError(
                "The response is empty on every row, so only the prior can be drawn.", self.spec.response.span
            )

    def numpyro_model(self) -> Callable[..., None]:
        """An ordinary NumPyro model, for `MCMC`, `SVI` or `Predictive`. Call it with `y=None` to simulate."""
        return load_backend("numpyro", "model").numpyro_model(self.ir, self.lowered.layout)


def fit(
    model: str | os.PathLike[str],
    data: Any = None,
    *,
    objects: Mapping[str, Any] | None = None,
    drop_missing: bool = False,
    **options: Any,
) -> Fit:
    """Binds a model to data and samples it. The other options are those of `Model.fit`."""
    return Model(model, data, objects=objects, drop_missing=drop_missing).fit(**options)


@contextmanager
def _singular_as_fault() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise ModelError(
            "The model is singular to working precision. That happens when terms that the data cannot tell apart have "
            "very wide priors: narrow those, or drop a term."
        ) from error


def model_path(model: str | os.PathLike[str]) -> Path | None:
    """The path, unless this is a model's text."""
    if isinstance(model, os.PathLike):
        return Path(model).expanduser()
    if not isinstance(model, str):
        raise ModelError(f"A model is text or the path of a .hd file, not {type(model).__name__}.")
    named = "\n" not in model and (re.search(r"\.(hd|txt)$", model) or os.path.isfile(model))
    is_text = "~" in model[1:] and not os.path.isfile(model) and re.search(r"\s", model)
    return Path(model).expanduser() if named and not is_text else None


def _usable_rows(spec: ModelSpec, data: Any, drop: bool) -> tuple[Table, int]:
    """The table, and how many rows were dropped from it."""
    whole = read_table(data, [*spec.response_columns, *spec.covariates])
    table = whole.complete(spec.covariates, drop)
    # Trials and standard errors are needed only where there is a response.
    observed = ~np.any([table.columns[name.text].empty() for name in columns_in(spec.response)], axis=0)
    extra = [name for name in spec.response_columns if name not in columns_in(spec.response)]
    table = table.complete(extra, drop, among=observed)
    if not len(table):
        raise DataError("No row has every column that the model uses." if len(whole) else "The data has no rows.")
    return replace(table, own=True), len(whole) - len(table)
