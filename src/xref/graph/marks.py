"""What an operator leaves unspecified stays so while it is moved, or used element by element."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from xref.base.arrays import Array
from xref.graph.results import Result
from xref.numerics import maths as m
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.value import Value
from xref.ops import catalogue
from xref.spec import Latitude, Operator, Output, accuracy, require

# One output of the operator, for other operands.
Formula: TypeAlias = Callable[[Sequence[Value | Array]], Value | Array]

_MOVING = ("layout", "slicing", "padding", "matrix_parts", "blocks", "gathering", "embedding")


def marked(op: Operator, formula: Formula, operands: Sequence[Result], output: Output) -> Result:
    def mask(name: str) -> Array | None:
        given = [getattr(x, name) for x in operands]
        found = [*_masks(getattr(output, name))]
        if any(mask is not None for mask in given):
            found += _carried(op, formula, operands, given, is_open=name == "open")
        return np.broadcast_to(reduce(np.logical_or, found), output.value.shape) if found else None

    follows = any(x.follows_unspecified or x.customary is not None for x in operands)
    follows |= op.nonfinite is not Latitude.FIXED or bool([*_masks(output.limit)])
    return Result(output.value, None, mask("open"), mask("customary"), follows)


def _carried(
    op: Operator,
    formula: Formula,
    operands: Sequence[Result],
    masks: Sequence[Array | None],
    *,
    is_open: bool,
) -> Iterator[Array]:
    is_moving = op.accuracy is accuracy.SELECTED and catalogue.family_of(op) in _MOVING
    if is_moving or op.name in ("where", "masked_fill"):
        pairs = [*zip(operands, masks, strict=True)]
        with Arithmetic(Tier.FLOAT64, without_errors("float64")).active():
            moved = formula([_as_nans(x.value, mask) for x, mask in pairs])
            yield from _masks(isinstance(moved, Value) and m.isnan(moved))
        masks = [mask for x, mask in pairs if not isinstance(x.value, Value)]
    left = [mask for mask in masks if mask is not None and mask.any()]
    require(
        op.elementwise or not (is_open and left),
        "an earlier step left some of its operand's elements unspecified",
    )
    yield from left if op.elementwise else ()


def _as_nans(x: Value | Array, mask: Array | None) -> Value | Array:
    """Marks that a formula moves, and that differ from any constant that it brings in."""
    if not isinstance(x, Value):
        return x
    return Value(np.where(False if mask is None else mask, np.nan, np.zeros(x.shape)))


def _masks(marks: Any) -> Iterator[Array]:
    for mask in marks if isinstance(marks, tuple) else [marks]:
        if mask is not False and np.any(mask):
            yield np.asarray(mask)
