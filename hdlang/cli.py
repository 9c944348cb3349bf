"""The command line. Each command imports what it needs, so that --help is quick."""

import gc
import os
import sys
import warnings
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import hdlang
from hdlang.errors import HdlangError

if TYPE_CHECKING:
    import pandas as pd

FAULT, NOT_CONVERGED = 2, 3

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


ModelText = Annotated[str, typer.Argument(metavar="MODEL", help="A .hd file, or the model's text.")]
Data = Annotated[
    Path | None, typer.Argument(metavar="[DATA]", help="A table. Default: what the model's `data:` names.")
]
FitFile = Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")]
Output = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Quantiles = Annotated[str, typer.Option(help="Probabilities, separated by commas.")]
DropMissing = Annotated[bool, typer.Option("--drop-missing", help="Drop rows that have an empty covariate.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same draws.")]
QUANTILES = "0.05,0.5,0.95"


def _version(asked: bool) -> None:
    if asked:
        print(f"hdlang {hdlang.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Fit latent Gaussian models, with variance trees as priors."""


@app.command()
def fit(
    model: ModelText,
    data: Data = None,
    backend: Annotated[
        str | None, typer.Option(help="native, numpyro or stan. Default: native, if it takes the model.")
    ] = None,
    ess: Annotated[int, typer.Option(help="The least bulk ESS of any reported quantity.")] = 400,
    chains: Annotated[int, typer.Option(help="How many chains.")] = 4,
    seed: Seed = None,
    max_draws: Annotated[int | None, typer.Option(help="The budget, in draws for each chain.")] = None,
    prior_only: Annotated[bool, typer.Option("--prior-only", help="Draw from the prior.")] = False,
    drop_missing: DropMissing = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Where to save the fit. Default: NAME.nc.")
    ] = None,
    format: Output = Format.table,
) -> None:
    """Fit a model, print its summary and save it."""
    from hdlang.results.storage import check_destination

    bound = hdlang.Model(model, data, drop_missing=drop_missing)
    output = output or Path(f"{'model' if bound.path is None else bound.path.stem}.nc")
    check_destination(output)
    if bound.dropped:
        _say(f"Dropped {bound.dropped:,} of the rows, for empty cells.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hdlang.ConvergenceWarning)
        result = bound.fit(
            backend=backend, ess=ess, chains=chains, seed=seed, max_draws=max_draws, prior_only=prior_only
        )
    try:
        result.save(output)
    finally:
        _show(result.summary(), format)
    _say(f"{result.run.words()}\nSaved to {output}.")
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def explain(model: ModelText, data: Data = None, drop_missing: DropMissing = False) -> None:
    """Print a model as it is understood. Without data, check its text."""
    from hdlang.results.formats import printable

    saved = model.endswith(".nc") and data is None
    print(printable((hdlang.load(model) if saved else hdlang.Model(model, data, drop_missing=drop_missing)).explain()))


@app.command()
def summary(
    fit: FitFile,
    effects: Annotated[bool, typer.Option("--effects", help="Add every level of every random term.")] = False,
    effect: Annotated[str | None, typer.Option(metavar="TERM", help="Print only this term, level by level.")] = None,
    quantiles: Quantiles = QUANTILES,
    format: Output = Format.table,
) -> None:
    """Print the summary of a saved fit."""
    result, levels = hdlang.load(fit), _numbers(quantiles)
    _show(result.summary(effects, levels) if effect is None else result.effect(effect, quantiles=levels), format)
    _say(result.run.words())


@app.command()
def predict(
    fit: FitFile,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="A table. Default: the model's own rows.")
    ] = None,
    kind: Annotated[str, typer.Option(help="response, mean, or a parameter of the family.")] = "response",
    quantiles: Quantiles = QUANTILES,
    draws: Annotated[bool, typer.Option("--draws", help="Print the draws themselves.")] = False,
    exceeds: Annotated[float | None, typer.Option(help="Add the probability of being above this.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="TERM", help="Leave out a term. Repeatable.")] = None,
    original_scale: Annotated[bool, typer.Option("--original-scale", help="Undo the response's log or sqrt.")] = False,
    drop_missing: DropMissing = False,
    seed: Seed = None,
    format: Output = Format.table,
) -> None:
    """Predict from a saved fit, with a row for each row of the data."""
    import pandas as pd

    result = hdlang.load(fit)
    table = result.predict(
        data,
        kind,
        quantiles=_numbers(quantiles),
        draws=draws,
        exceeds=exceeds,
        exclude=exclude or (),
        original_scale=original_scale,
        drop_missing=drop_missing,
        seed=seed,
    )
    numbered = (
        data is not None or result.table.lines is not None or result.table.index.equals(pd.RangeIndex(len(table)))
    )
    _show(table.set_axis((table.index + 1).rename("row")) if numbered else table, format)
    if not result.converged:
        _say(result.run.words())


@app.command()
def compile(
    model: ModelText,
    data: Data = None,
    drop_missing: DropMissing = False,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="DIR", help="Write the files here.")] = None,
) -> None:
    """Print the model's Stan program, or write it with its data for plain CmdStan."""
    bound = hdlang.Model(model, data, drop_missing=drop_missing)
    if output is None:
        print(bound.stan_code(), end="")
    else:
        _say(f"Wrote {', '.join(map(str, bound.stan_export.write(output)))}.")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise HdlangError(f"Expected numbers separated by commas, and got '{text}'.") from None


def _show(table: "pd.DataFrame", format: Format) -> None:
    from hdlang.results.formats import FORMATS

    print(FORMATS[format](table), flush=True)


def _say(words: str) -> None:
    from hdlang.results.formats import printable

    print(printable(words), file=sys.stderr)


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Imports make many objects and no garbage. Looking for it, now and at exit, would be a fifth of a small fit.
    gc.set_threshold(200_000)
    try:
        app(prog_name="hdlang")
    except HdlangError as error:
        _say(f"error: {error}")
        sys.exit(FAULT)
    except MemoryError:
        _say("error: There is not enough memory for this.")
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        gc.freeze()
