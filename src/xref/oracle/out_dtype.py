"""Outputs in another dtype than the operator gives them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.errors import XrefError
from xref.numerics import arrays
from xref.numerics.arithmetic import Arithmetic
from xref.numerics.rounding import convert, widest
from xref.numerics.value import Value, exactly
from xref.records.out_dtype import for_each_output
from xref.spec.accuracy import SELECTED
from xref.spec.answer import Output
from xref.spec.problem import Problem

if TYPE_CHECKING:
    from xref.oracle.piece import Stored


def targets_of(
    problem: Problem, working: str, outputs: Sequence["Stored"]
) -> tuple[str | None, ...]:
    """The dtype that each output changes to, given the outputs as they are without it."""
    own = [(dtype_of(output.array), output.is_index) for output in outputs]
    result = dtypes.real_part(working)
    is_result = [not is_index and dtypes.real_part(dtype) == result for dtype, is_index in own]
    targets = []
    for target, (dtype, is_index) in zip(
        for_each_output(problem.out_dtype, is_result), own, strict=True
    ):
        if target and is_index and target not in dtypes.INTEGERS:
            raise XrefError(
                f"{problem.op.name} gives indices, which out_dtype cannot make {target}"
            )
        if target and (target in dtypes.COMPLEX) != (dtype in dtypes.COMPLEX):
            raise XrefError(
                f"{problem.op.name} gives {dtype}, which out_dtype cannot make {target}"
            )
        targets.append(None if target == dtype and not is_index else target)
    for target, output in zip(targets, outputs, strict=True):
        # Such values may come in any order, and rounding would make some of them equal.
        is_a_set = output.by_property and not output.is_index and problem.op.accuracy is SELECTED
        if target and is_a_set and dtypes.promote([target, dtype_of(output.array)]) != target:
            raise XrefError(f"xref cannot judge {problem.op.name} with an out_dtype that rounds")
    if any(targets) and (asked := problem.attrs.get("dtype")):
        raise XrefError(f"the attribute dtype is {asked}; give that or out_dtype, not both")
    if any(targets) and any(output.codes for output in outputs):
        raise XrefError(f"{problem.op.name} gives codes, whose dtype out_dtype cannot change")
    return tuple(targets)


def operand_dtype(problem: Problem, working: str) -> str | None:
    """The inputs' dtype, where the kernel works in a finer one only because of `out_dtype`."""
    floats = [name for name in map(dtype_of, problem.data()) if name in dtypes.FLOATS]
    if not (problem.out_dtype and floats and working in dtypes.FLOATS):
        return None
    coarsest = min(floats, key=dtypes.precision_of)
    return coarsest if dtypes.precision_of(coarsest) < dtypes.precision_of(working) else None


def in_out_dtype(output: Output, dtype: str, arithmetic: Arithmetic, problem: Problem) -> Output:
    """A formula's output with this dtype, and with the error of storing it in that."""
    value, output = output.value, replace(output, dtype=dtype, is_index=False)
    if isinstance(value, Value) and not arithmetic.is_integer:
        if dtype not in dtypes.INEXACT:
            return _whole(output, arrays.to_float64(value.data), dtype, problem)
        if problem.typing().common not in dtypes.INEXACT:  # a zero among integers has no sign
            output = output.with_marks_of(Output(value, any_sign=np.asarray(value.data == 0)))
        model = arithmetic.model
        if dtypes.real_part(dtype) == dtypes.real_part(model.dtype) or not model.tracks_variance:
            return output
        stored = replace(model, dtype=dtype, tracks_bound=False)
        error = value.error + stored.step(value.data, is_complex=value.is_complex)
        return replace(output, value=value.with_error(error))
    array = np.asarray(value.data if isinstance(value, Value) else value)
    if dtype_of(array) in dtypes.INEXACT:
        if dtype not in dtypes.INEXACT:
            return _whole(output, widest(array), dtype, problem)
        if not arithmetic.is_integer:  # unrounded, so that what the dtype cannot hold shows
            return replace(output, value=exactly(array))
    elif array.dtype == object and dtype in dtypes.INEXACT:
        array = convert(array, arithmetic.dtype)
    return replace(output, value=convert(array, dtype))


def _whole(output: Output, numbers: Array, dtype: str, problem: Problem) -> Output:
    """Results of integers wrap. No rounding is implied, as kernels do not agree on one."""
    is_finite = np.isfinite(numbers)
    if (is_finite & (numbers != np.trunc(numbers))).any():
        raise XrefError(
            f"{problem.op.name} gives fractions here, which out_dtype cannot make {dtype}; "
            "say how to round them, with a function as the reference or with quantize_linear"
        )
    low, high = dtypes.integer_range(dtype)
    if problem.typing().common not in dtypes.INEXACT:
        low, high = -(2**53), 2**53
    fits = (numbers >= low) & (numbers < float(high + 1))
    whole = np.where(fits, numbers, 0).astype(np.uint64 if low == 0 else np.int64)
    return Output(convert(whole, dtype), open=~fits).with_marks_of(output)
