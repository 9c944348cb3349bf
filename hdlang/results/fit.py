"""A fitted model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hdlang.arrays import Array
from hdlang.data.table import Table
from hdlang.layout import Layout
from hdlang.results.effects import term_effect
from hdlang.results.inference_data import inference_data, sections
from hdlang.results.predict import Prediction, Request, contrast, tabulate
from hdlang.results.quantities import Group, UnknownLabel, find_quantity, quantities
from hdlang.results.summary import QUANTILES, check_quantiles, summarise
from hdlang.sampling.draws import Draws
from hdlang.sampling.run import Run

if TYPE_CHECKING:
    import xarray as xr

Quantiles = Sequence[float] | float


@dataclass(frozen=True, eq=False)
class Fit:
    """Draws from a model's posterior, or its prior, with all that is needed to predict from them."""

    text: str
    explanation: str = field(repr=False)
    layout: Layout = field(repr=False)
    table: Table = field(repr=False)
    draws: Draws = field(repr=False)
    run: Run

    @property
    def converged(self) -> bool:
        return self.run.converged

    @property
    def backend(self) -> str:
        return self.run.backend

    @property
    def seed(self) -> int:
        return self.run.settings.seed

    @property
    def idata(self) -> xr.DataTree:
        """The draws in ArviZ's schema."""
        return inference_data(sections(self))

    def __getitem__(self, label: str) -> Array:
        """The draws of one quantity, as (chain, draw). `effect[term]` gives (chain, draw, level)."""
        group, place = find_quantity(self._groups, str(label))
        return group.values(self.draws)[..., place].copy()

    def __contains__(self, label: str) -> bool:
        try:
            return bool(find_quantity(self._groups, str(label)))
        except UnknownLabel:
            return False

    def __repr__(self) -> str:
        from hdlang.results.formats import as_table

        return f"{as_table(self.summary())}\n{self.run.words()}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_groups"}

    def explain(self) -> str:
        """The model as it was understood."""
        return self.explanation

    def summary(self, effects: bool = False, quantiles: Quantiles = QUANTILES) -> pd.DataFrame:
        """A row for each coefficient, sd and share and, with `effects`, for each level of each random term."""
        groups = [group for group in self._groups if effects or group.kind != "effect"]
        return summarise(groups, self.draws, check_quantiles(quantiles))

    def predict(
        self,
        data: Any = None,
        kind: str = "response",
        *,
        quantiles: Quantiles = QUANTILES,
        draws: bool = False,
        exceeds: Any = None,
        exclude: Sequence[str] | str = (),
        original_scale: bool = False,
        drop_missing: bool = False,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """A row for each row of `data`, or of the model's own data.

        `kind` is "response" (with its noise), "mean" (the expected response), or a parameter of the family.
        `draws` gives the draws themselves, and `exceeds` adds the probability of being above a value.
        `exclude` leaves terms or offsets out. `original_scale` undoes a response's log or square root.
        """
        quantiles = check_quantiles(quantiles)
        request = Request(kind, _several(exclude), original_scale, draws, drop_missing)
        prediction = self._prediction(data, request, seed)
        return tabulate(prediction.batches(), prediction.table.index, prediction.count, quantiles, draws, exceeds)

    def contrast(
        self,
        first: Any,
        second: Any,
        kind: str = "mean",
        *,
        ratio: bool = False,
        quantiles: Quantiles = QUANTILES,
        draws: bool = False,
        exceeds: Any = None,
        exclude: Sequence[str] | str = (),
        original_scale: bool = False,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The first prediction less the second or, with `ratio`, over it: row by row and draw by draw."""
        quantiles = check_quantiles(quantiles)
        request = Request(kind, _several(exclude), original_scale, draws)
        one = self._prediction(first, request, seed)
        batches, index = contrast(one, self._prediction(second, replace(request, side="second"), seed), ratio)
        return tabulate(batches, index, one.count, quantiles, draws, exceeds)

    def effect(
        self,
        term: str,
        *,
        linear: bool = True,
        quantiles: Quantiles = QUANTILES,
        draws: bool = False,
        exceeds: Any = None,
    ) -> pd.DataFrame:
        """A row for each level of a term. A smooth includes its linear part, unless `linear` is false."""
        values, index = term_effect(self.layout, self.draws, term, linear)
        return tabulate(iter([values]), index, values.shape[1], check_quantiles(quantiles), draws, exceeds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one netCDF file, whole or not at all, and never over a file that is not a fit."""
        from hdlang.results import storage

        storage.save(self, Path(path).expanduser())

    @cached_property
    def _groups(self) -> list[Group]:
        return quantities(self.layout)

    def _prediction(self, data: Any, request: Request, seed: int | None) -> Prediction:
        return Prediction(self.layout, self.draws, self.table, data, request, self.seed if seed is None else seed)


def _several(labels: Sequence[str] | str) -> tuple[str, ...]:
    return (labels,) if isinstance(labels, str) else tuple(() if labels is None else labels)


def load(path: str | os.PathLike[str]) -> Fit:
    """Opens a saved fit. It needs none of the files that the fit was made from."""
    from hdlang.results import storage

    return Fit(**storage.load(Path(path).expanduser()))
