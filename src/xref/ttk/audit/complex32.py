"""CANN's complex32: pairs of float16 along a last axis. The catalogue sees them as complex64."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine.golden.calling import GoldenCall
from xref.numerics.rounding import complex_from, widest
from xref.oracle import Expectation
from xref.oracle.evaluate import NEITHER
from xref.oracle.tiles import whole
from xref.records.case import Input
from xref.records.kinds import Kind
from xref.records.literals import scalars_of
from xref.records.result import Status, Verdict, Worst
from xref.spec import Operator
from xref.spec.cases import Generated, example
from xref.spec.sample import Sort
from xref.ttk.context import each_tensor

NAME = "complex32"
_HALF = dtypes.format_of("float16")
# A complex product or quotient of float16 steps is off by at most about six roundings in norm.
_ROUNDINGS = 16
_EVERYDAY = (1.5 + 2j, -0.75 + 0.5j, 3 - 1.25j, -2 - 3.5j)
_VALUES = {
    "ordinary": _EVERYDAY[::-1],
    "values whose squares overflow": (300 + 400j,) * 4,
    "values whose squares underflow": (2.0**-13 + 0j,) * 4,
}


def canonical_dtype(name: str) -> str:
    """The canonical name of any dtype that a golden is audited in."""
    return NAME if name.lower() == NAME else dtypes.canonical(name)


def cases_of(op: Operator) -> Iterator[Generated]:
    base = example(op, "complex64")
    for label, values in _VALUES.items():
        first, *others = (tensor.dtype for tensor in base.tensors())
        inputs = [Input((4,), first, values if first == "complex64" else None)]
        inputs += [
            Input((4,), dtype, _EVERYDAY if dtype == "complex64" else None) for dtype in others
        ]
        case = replace(base, inputs=tuple(inputs), name=f"{NAME}: {label}")
        yield Generated(case, Sort.EDGE, NAME)


def packed(call: GoldenCall) -> GoldenCall:
    def pack(array: Array) -> Array:
        is_complex = array.dtype.kind == "c"
        return np.stack([array.real, array.imag], -1).astype(np.float16) if is_complex else array

    assert call.task.expectation
    narrower = {"complex64": NAME, "float32": "float16"}
    context = dict(call.context)
    for side in ("input_dtypes", "output_dtypes"):
        context[side] = each_tensor(context[side], lambda name: narrower.get(name, name))
    arguments = each_tensor(call.arguments, pack)
    judge = partial(_verdict, call.task.expectation)
    return replace(call, arguments=arguments, context=context, answer=list, judge=judge)


def _verdict(expectation: Expectation, answer: Sequence[Array]) -> Verdict:
    expected = expectation.outputs[0]
    want, got = widest(expected.array).reshape(-1), widest(answer[0]).reshape(-1)
    if want.dtype.kind == "c" and got.dtype.kind != "c" and got.size == 2 * want.size:
        got = complex_from(got[0::2], got[1::2])
    if got.size != want.size:
        return Verdict(Status.WRONG, Kind.OUTPUT_SHAPE, f"{got.size} numbers, not {want.size}")
    with np.errstate(invalid="ignore"):
        error = np.nan_to_num(np.abs(got - want), nan=np.inf, posinf=np.inf)
    bound = _ROUNDINGS * (_HALF.roundoff * np.abs(want) + _HALF.smallest_subnormal)
    bad = np.flatnonzero((error > bound) & (np.abs(want) <= _HALF.largest))
    if not bad.size:
        return Verdict(Status.OK)
    first = int(bad[0])
    operands = expected.piece(whole(expected.shape), NEITHER).operands(first)
    inputs = {name: scalars_of(array)[0] for name, array in operands.items()}
    worst = Worst(
        0, (first,), inputs, want[first].item(), got[first].item(), error[first], bound[first]
    )
    kind = (
        Kind.OVERFLOW
        if not np.isfinite(got[first])
        else Kind.UNDERFLOW
        if got[first] == 0
        else Kind.WRONG_VALUE
    )
    return Verdict(Status.WRONG, kind, mismatches=len(bad), worst=worst)
