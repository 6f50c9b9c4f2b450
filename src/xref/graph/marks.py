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
    value = output.value

    def joined(masks: Sequence[Array]) -> Array | None:
        whole = np.broadcast_to(reduce(np.logical_or, masks), value.shape) if masks else None
        return whole if whole is not None and whole.any() else None

    is_open = [
        *_masks(output.open),
        *_carried(op, formula, operands, [x.open for x in operands], is_open=True),
    ]
    # A step may turn a NaN that is only customary into a number that is fixed, as nan_to_num does.
    numbers = [None if x.customary is None else x.customary & _is_finite(x) for x in operands]
    customary = [
        *_masks(output.customary),
        *_carried(op, formula, operands, numbers, is_open=False),
    ]
    if isinstance(value, Value):
        if any(x.customary is not None and (x.customary & ~_is_finite(x)).any() for x in operands):
            nonfinite = [
                None if x.customary is None else x.customary & ~_is_finite(x) for x in operands
            ]
            is_local = op.elementwise or _only_moves(op)
            reached = (
                _carried(op, formula, operands, nonfinite, is_open=False)
                if is_local
                else [np.asarray(True)]
            )
            customary += [mask & ~m.isfinite(value) for mask in reached]
        if op.nonfinite is not Latitude.FIXED and not all(_is_finite(x).all() for x in operands):
            customary.append(m.isnan(value))
    return Result(value, None, joined(is_open), joined(customary))


def _is_finite(x: Result) -> Array:
    return m.isfinite(x.value) if isinstance(x.value, Value) else np.asarray(True)


def _only_moves(op: Operator) -> bool:
    is_moving = op.accuracy is accuracy.SELECTED and catalogue.family_of(op) in _MOVING
    return is_moving or op.name in ("where", "masked_fill")


def _carried(
    op: Operator,
    formula: Formula,
    operands: Sequence[Result],
    masks: Sequence[Array | None],
    *,
    is_open: bool,
) -> Iterator[Array]:
    if not any(mask is not None and mask.any() for mask in masks):
        return
    if _only_moves(op):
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
