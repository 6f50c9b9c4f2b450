"""Which elements of an output the specification fixes, and how firmly."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.errors import Invalid
from xref.numerics.arithmetic import Arithmetic, Tier, current, without_errors
from xref.numerics.rounding import widest, without_a_value
from xref.numerics.value import Value
from xref.oracle.tiles import Cutter
from xref.spec.answer import Latitude, Output
from xref.spec.problem import Problem

# Stands in for an infinity: its exponential is 0 or overflows, and its powers stay finite.
_HUGE = 3e4


def latitude_of(output: Output, exact: Array, dtype: str) -> Array | None:
    """The flags of each element's parts, or None if every element is fixed."""
    marked = [
        (Latitude.OPEN, output.open),
        (Latitude.LIMIT, output.limit),
        (Latitude.CUSTOMARY, output.customary),
        (Latitude.ANY_SIGN, output.any_sign),
    ]
    if dtype in dtypes.SMALL_FLOATS:
        is_open, is_customary = without_a_value(widest(exact), dtype)
        marked += [(Latitude.OPEN, is_open), (Latitude.CUSTOMARY, is_customary)]
    latitude, parts = None, 2 if dtype in dtypes.COMPLEX else 1
    for flag, marks in marked:
        for part, mask in enumerate(marks if isinstance(marks, tuple) else (marks,) * parts):
            if mask is not False and np.any(mask):
                if latitude is None:
                    latitude = np.zeros((*exact.shape, parts), np.uint8)
                latitude[..., part] |= np.asarray(mask, bool) * np.uint8(flag)
    return latitude


def with_unfixed_inputs(
    problem: Problem, outputs: list[Output], run: Callable[[Problem], list[Output]]
) -> list[Output]:
    """Marks the elements that a NaN or an infinity reaches, where the source is silent on those.

    It reaches no further than its own tile, however small. There an answer may be a NaN or an
    infinity; it may be another number only where the result depends on that input.
    """
    flag = problem.op.nonfinite
    inexact = [array for array in problem.data() if dtype_of(array) in dtypes.INEXACT]
    if flag is Latitude.FIXED or all(np.isfinite(array).all() for array in inexact):
        return outputs
    masks, has_mask = [], False
    for parameter, array in problem.tensors():
        mask = np.zeros(array.shape, bool)
        if parameter.role.is_data and dtype_of(array) in dtypes.INEXACT:
            mask = np.asarray(np.isinf(array) if flag is Latitude.LIMIT else ~np.isfinite(array))
        if parameter.name in problem.op.masked and (hidden := array == -np.inf).any():
            mask, has_mask = mask & ~hidden, True
        masks.append(mask)
    name = (flag.name or "").lower()
    if has_mask:
        spoilt: list[dict[str, Any]] = [{name: ~np.isfinite(_numbers(out))} for out in outputs]
        outputs = [
            o.with_marks_of(Output(o.value, **m)) for o, m in zip(outputs, spoilt, strict=True)
        ]
    if not any(mask.any() for mask in masks):
        return outputs
    if problem.op.elementwise:
        marks: dict[str, Any] = {name: np.any(masks, axis=0)}
        return [output.with_marks_of(Output(output.value, **marks)) for output in outputs]
    cutter = Cutter.of(problem)
    base = problem.op.derivation.base if problem.op.derivation else problem.op
    dependent: list[Any] | None = None
    if flag is not Latitude.LIMIT:  # an element depends on all its own operands
        dependent = [True] * len(outputs) if base.elementwise else _dependent(problem, outputs, run)
    marked = []
    for number, output in enumerate(outputs):
        reached = cutter.reach(masks, number, output.value.shape) if cutter else np.asarray(True)
        marks = {"limit": reached}
        if dependent:
            marks[name] = reached & dependent[number]
        marked.append(output.with_marks_of(Output(output.value, **marks)))
    return marked


def _dependent(
    problem: Problem, outputs: list[Output], run: Callable[[Problem], list[Output]]
) -> list[Any]:
    """Where the outputs change once the NaNs and infinities give way to large numbers."""
    results = list(map(_numbers, outputs))
    dependent: list[Any] = [~np.isfinite(result) for result in results]
    for sign in (1, -1):
        shifts = count()

        def finite(array: Array, sign: int = sign, shifts: Any = shifts) -> Array:
            if array.dtype.kind not in "fc":
                return array
            # No two are equal, and the second time they come in the other order.
            places = (np.arange(array.size).reshape(array.shape) + 7 * next(shifts)) % 61
            size = _HUGE * (1 + sign * places / 128)
            signs = np.where(np.isnan(array.real), sign, np.sign(array.real))
            return np.where(np.isfinite(array), array, signs * size).astype(array.dtype)

        try:
            with Arithmetic(Tier.FLOAT64, without_errors(current().dtype)).active():
                others = run(problem.with_data(finite))
                for n, other in enumerate(map(_numbers, others)):
                    dependent[n] = dependent[n] | ~np.isclose(other, results[n], 1e-9, 0)
        except (Invalid, IndexError, ValueError):  # or the outputs have other shapes
            return [True] * len(outputs)
    return dependent


def _numbers(output: Output) -> Array:
    value = output.value
    return widest(np.asarray(value.nearest() if isinstance(value, Value) else value))
