"""The response distributions. A new one is a subclass of `Family` and a line in `FAMILIES`."""

from hdlang.families.base import Family
from hdlang.families.continuous import Gaussian
from hdlang.families.counts import Bernoulli, Binomial, Poisson

FAMILIES: dict[str, Family] = {family.name: family for family in (Gaussian(), Bernoulli(), Binomial(), Poisson())}

__all__ = ["FAMILIES", "Family"]
