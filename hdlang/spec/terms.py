"""The terms of a formula, after `*`, `/`, lme4's brackets and `bym2` are spelled out."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hdlang.errors import ModelError, Span, suggestion
from hdlang.syntax.arguments import Arguments, bind
from hdlang.syntax.arithmetic import FUNCTIONS, check_arithmetic
from hdlang.syntax.nodes import Call, Expr, Name, columns_in
from hdlang.syntax.printer import label_key, unparse
from hdlang.terms import TERMS

RANDOM = (*TERMS, "bym2")
# What users of other packages type, and what it is called here.
ELSEWHERE = {
    "s": "rw2(x)",
    "bs": "rw2(x)",
    "f": "iid(g), rw2(x) or besag(region, graph=...)",
    "C": "factor(x)",
    "as.factor": "factor(x)",
    "poly": "x + I(x^2)",
    "scale": "the column itself, since default priors follow its units",
}


@dataclass(frozen=True)
class LinearTerm:
    """A product of covariates. `added_for` is the label of the term that called for it, if the user did not."""

    atoms: tuple[Expr, ...]
    span: Span
    name: str | None = None
    added_for: str | None = None

    @property
    def text(self) -> str:
        return ":".join(map(unparse, self.atoms))

    @property
    def label(self) -> str:
        return self.name or self.text

    @property
    def key(self) -> frozenset[Expr]:
        return frozenset(self.atoms)

    @property
    def columns(self) -> list[Name]:
        return [name for atom in self.atoms for name in columns_in(atom)]


@dataclass(frozen=True)
class RandomTerm:
    call: Call
    span: Span
    name: str | None = None

    @property
    def arguments(self) -> Arguments:
        kind = TERMS[self.call.function]
        return bind(self.call, (kind.argument,), kind.options)

    @property
    def covariate(self) -> Expr | None:
        return self.arguments.values.get(TERMS[self.call.function].argument)

    @property
    def text(self) -> str:
        return f"{self.call.function}({'' if self.covariate is None else unparse(self.covariate)})"

    @property
    def label(self) -> str:
        return self.name or self.text

    @property
    def columns(self) -> list[Name]:
        return [] if self.covariate is None else columns_in(self.covariate)

    @property
    def trend(self) -> Expr | None:
        """The covariate whose linear effect this term's constraints remove."""
        return self.covariate if TERMS[self.call.function].trend(self.arguments) else None


@dataclass(frozen=True)
class Compound:
    """Random terms that come as one node of a tree, split as `node` says."""

    text: str
    node: Call
    members: tuple[RandomTerm, ...]
    span: Span
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.text


Term = LinearTerm | RandomTerm | Compound


def random_term(call: Call) -> RandomTerm | Compound:
    if call.function != "bym2":
        term = RandomTerm(call, call.span)
        TERMS[call.function].check(term.arguments)
        return term
    given = bind(call, ("region",), ("graph", "median"))
    given["graph"]
    shared = tuple(option for option in call.options if option.name not in ("region", "median"))
    members = tuple(
        RandomTerm(Call(call.span, kind, (given["region"],), shared), call.span) for kind in ("iid", "besag")
    )
    TERMS["besag"].check(members[1].arguments)
    node = Call(call.span, "shrink", (), tuple(option for option in call.options if option.name == "median"))
    return Compound(f"bym2({unparse(given['region'])})", node, members, call.span)


def check_covariate(expr: Expr) -> None:
    if isinstance(expr, Call) and expr.function == "factor":
        check_arithmetic(bind(expr, ("x",), ("ref",))["x"])
    elif isinstance(expr, Call) and expr.function not in FUNCTIONS:
        known = (*RANDOM, *FUNCTIONS, "factor", "offset")
        hint = f"Write {ELSEWHERE[expr.function]}." if expr.function in ELSEWHERE else suggestion(expr.function, known)
        raise ModelError(f"Unknown term '{expr.function}'. {hint}", expr.function_span)
    else:
        check_arithmetic(expr)
    if not columns_in(expr):
        raise ModelError("This uses no column, so it is the same on every row.", expr.span)


def text_key(expr: Expr) -> str:
    """What a term's text is matched by, whichever options it is written with."""
    if isinstance(expr, Call) and expr.function in RANDOM:
        expr = replace(expr, options=())
    return label_key(unparse(expr))
