"""The intermediate representation: all that a backend sees of a model. Immutable plain data, with no names in it.

The latent vector is each predictor's fixed coefficients and then its blocks' effects, predictor after predictor.
"""

from __future__ import annotations

from dataclasses import dataclass

from hdlang.arrays import Array, Sparse
from hdlang.families import Family
from hdlang.linalg.field import Field
from hdlang.priors.scales import ScalePrior
from hdlang.priors.splits import Split


@dataclass(frozen=True)
class Node:
    """A variance. A node with children divides it among them by `split`; a root has a `prior`."""

    children: tuple[int, ...] = ()
    split: Split | None = None
    prior: ScalePrior | None = None


@dataclass(frozen=True)
class Block:
    """Effects that are `field` times the standard deviation of `node`."""

    design: Sparse
    field: Field
    node: int


@dataclass(frozen=True)
class Fixed:
    """Coefficients that are `basis` times independent normals. An infinite `sd` is a flat prior, and then `mean` is
    only a place to start."""

    design: Sparse
    basis: Array
    mean: Array
    sd: Array


@dataclass(frozen=True)
class Predictor:
    """One parameter of the family, on its link's scale."""

    parameter: str
    offset: Array
    fixed: Fixed
    blocks: tuple[Block, ...]

    @property
    def designs(self) -> list[Sparse]:
        return [self.fixed.design, *(block.design for block in self.blocks)]


@dataclass(frozen=True)
class IR:
    """`nodes` lists children before their parents. If there is a `residual` node, its sd is the family's sigma.

    Rows that are not `observed` have no part in the likelihood. `unit` is the size of a typical effect on the first
    predictor, for starting values.
    """

    family: Family
    response: Array
    observed: Array
    trials: Array
    predictors: tuple[Predictor, ...]
    nodes: tuple[Node, ...]
    residual: int | None
    unit: float

    @property
    def blocks(self) -> list[Block]:
        return [block for predictor in self.predictors for block in predictor.blocks]

    @property
    def latent_size(self) -> int:
        return sum(design.shape[1] for predictor in self.predictors for design in predictor.designs)
