"""The response distributions. A new one is a subclass of `Family` and a line in `FAMILIES`."""

from hdlang.families import continuous, counts
from hdlang.families.base import Family

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        continuous.Gaussian(),
        continuous.Student(),
        continuous.Lognormal(),
        continuous.Gamma(),
        continuous.Beta(),
        counts.Bernoulli(),
        counts.Binomial(),
        counts.Poisson(),
        counts.NegativeBinomial(),
        counts.ZeroInflatedPoisson(),
        counts.ZeroInflatedNegativeBinomial(),
    )
}

__all__ = ["FAMILIES", "Family"]
