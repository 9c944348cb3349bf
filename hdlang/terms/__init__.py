"""The random terms. A new one is a module with a `TermKind` and a line in `TERMS`."""

from hdlang.terms import axis, besag, iid, known, levels, product, spline, walk
from hdlang.terms.base import TermKind

TERMS: dict[str, TermKind] = {
    "iid": iid.IID,
    "rw1": walk.RW1,
    "rw2": walk.RW2,
    "ps": spline.PS,
    "besag": besag.BESAG,
    "known": known.KNOWN,
}

# The frozen states that a saved fit may hold.
BASES: tuple[type, ...] = (
    iid.Groups,
    iid.EachRow,
    levels.ListedLevels,
    walk.Walk,
    axis.Axis,
    spline.Spline,
    product.Crossed,
    product.Margin,
    product.Multiplier,
)
