"""The kind of a bad value that no recomputation explains, from the numbers around it."""

import cmath
import math

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.judge.elements import Grade
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.rounding import rounded, widest
from xref.oracle import ExpectedOutput
from xref.oracle.evaluate import NEITHER
from xref.oracle.piece import size_of
from xref.records.kinds import Kind
from xref.records.result import Worst

_CHUNK = 1 << 16


def kind_of(expected: ExpectedOutput, worst: Worst, severity: Grade) -> Kind:
    solver, dtype = expected.solver, expected.dtype.name
    region, inputs = expected.regions[0], solver.problem.data()
    if len(expected.regions) > 1:  # only the inputs near that element are looked at
        region, _ = expected.grid.around(worst.index, 1)
        with Arithmetic(Tier.FLOAT64, without_errors(solver.working)).active():
            inputs = solver.grid.cutter.cut(expected.grid.spans(region))[0].data()
    if expected.holds_codes and severity is Grade.IMPRECISE:
        return Kind.ROUNDING
    if dtype not in dtypes.INEXACT or expected.holds_codes:
        return Kind.WRONG_VALUE if _all_finite(inputs) else Kind.NAN_HANDLING
    piece = expected.piece(region, NEITHER)
    local = [n - part.start for n, part in zip(worst.index, region, strict=True)]
    position = int(np.ravel_multi_index(local, piece.array.shape)) if local else 0
    longest_sum = piece.stored.trace.longest_sum
    want, got = complex(worst.expected), complex(worst.actual)
    operands = list(piece.operands(position).values()) or inputs
    if want == got or _on_the_other_side_of_a_cut(want, got, operands):
        return Kind.SIGNED_ZERO
    if not piece.part:
        want, got = _without_right_nonfinite_parts(want, got)
    finite = cmath.isfinite(want) and cmath.isfinite(got)
    if (piece.part or not finite) and not _all_finite(operands):
        return Kind.NAN_HANDLING
    positions = np.array([position])
    exact = piece.elements(positions).exact
    if dtypes.format_of(dtype).bits < 32 and rounded(rounded(exact, "float32"), dtype)[0] == got:
        return Kind.DOUBLE_ROUNDING
    if not cmath.isfinite(want):
        return (
            Kind.NAN_HANDLING
            if cmath.isnan(want) or not any(map(_is_huge, operands))
            else Kind.OVERFLOW
        )
    form = dtypes.format_of(dtype)
    largest = max((_largest(array) for array in operands), default=0.0)
    terms = max(longest_sum, 1)
    can_overflow = max(largest * largest * terms, terms) > form.largest
    beyond_exp = bool(piece.part) and largest > math.log(form.largest) - 1
    if not cmath.isfinite(got):
        return (
            Kind.OVERFLOW if can_overflow or beyond_exp or cmath.isinf(got) else Kind.NAN_HANDLING
        )
    if severity is Grade.WRONG and got == 0 and (any(map(_is_huge, operands)) or beyond_exp):
        return Kind.OVERFLOW
    # In so narrow a range as float16's, an everyday result lies below that root.
    small = abs(want) if form.min_exponent < -100 or abs(want) < form.smallest_normal else largest
    tiny = 0 < min(largest, small) < math.sqrt(form.smallest_normal)
    if severity is Grade.WRONG and tiny and abs(got) < abs(want) / 2:
        return Kind.UNDERFLOW
    if severity is Grade.IMPRECISE:
        return Kind.CANCELLATION if worst.error > 64 * form.roundoff * abs(want) else Kind.ROUNDING
    is_lost = worst.error > abs(want) / 4
    if is_lost and not piece.part and longest_sum > 1 and any(map(_is_huge, operands)):
        return Kind.OVERFLOW
    return Kind.UNDERFLOW if tiny and abs(got) < 2 * abs(want) else Kind.WRONG_VALUE


def _without_right_nonfinite_parts(want: complex, got: complex) -> tuple[complex, complex]:
    pairs = [
        (0.0, 0.0) if (math.isnan(a) and math.isnan(b)) or (math.isinf(a) and a == b) else (a, b)
        for a, b in ((want.real, got.real), (want.imag, got.imag))
    ]
    ours, theirs = (complex(*parts) for parts in zip(*pairs, strict=True))
    return (want, got) if ours == theirs else (ours, theirs)


def _is_huge(array: Array) -> bool:
    inexact = array.dtype.name in dtypes.INEXACT
    return inexact and _largest(array) > math.sqrt(dtypes.format_of(array.dtype.name).largest)


def _on_the_other_side_of_a_cut(want: complex, got: complex, operands: list[Array]) -> bool:
    numbers = [complex(x.flat[0]) for x in operands if x.dtype.kind == "c" and x.size == 1]
    on_an_axis = any(z.real == 0 or z.imag == 0 for z in numbers)
    mirrored = (want.conjugate(), -want.conjugate())
    return on_an_axis and any(cmath.isclose(got, z, rel_tol=1e-5) and z != want for z in mirrored)


def _all_finite(arrays: list[Array]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _largest(array: Array) -> float:
    chunks = (array.flat[start : start + _CHUNK] for start in range(0, array.size, _CHUNK))
    return max((float(size_of(widest(chunk)).max()) for chunk in chunks), default=0.0)
