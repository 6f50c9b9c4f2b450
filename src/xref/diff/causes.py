"""The root cause of a bad value, from evidence in the answer itself."""

import cmath
import math

import numpy as np

from xref import dtypes
from xref.diff.elements import Grade, grade
from xref.model.result import Worst
from xref.numerics.rounding import Array, rounded, widest
from xref.oracle import Expectation, Reading, expect
from xref.oracle.expect import CHUNK, size_of

SENTENCES = {
    "accumulation": "Rounding errors pile up in a long sum, as in a narrow or naive accumulator.",
    "cancellation": "Digits are lost where the terms of the usual formula cancel.",
    "double_rounding": "The value was rounded twice, first to float32.",
    "limit": "No standard fixes this value; the expected one is the limit or the usual choice.",
    "nan_handling": "A NaN or an infinity is mishandled.",
    "output_count": "The number of outputs is not the specified one.",
    "output_dtype": "The output's dtype is not the specified one.",
    "output_shape": "The output's shape is not the specified one.",
    "overflow": "An intermediate value overflows, and takes the result with it.",
    "property": "The answer lacks a property that every right answer has.",
    "rounding": "The value is further from the exact one than sound rounding explains.",
    "signed_zero": "The sign of a zero is lost or ignored.",
    "underflow": "An intermediate value underflows although the result fits.",
    "wrong_value": "No rounding or known convention accounts for the value.",
}


def kind_of(expectation: Expectation, worst: Worst, position: int, severity: Grade) -> str:
    expected = expectation.outputs[worst.output]
    dtype = expected.array.dtype.name
    if dtype not in dtypes.INEXACT:
        special = not _all_finite(expectation.problem.data())
        return "nan_handling" if special else "wrong_value"
    want, got = complex(worst.expected), complex(worst.actual)
    operands = list(expected.operands(position).values()) or expectation.problem.data()
    if want == got or _on_the_other_side_of_a_cut(want, got, operands):
        return "signed_zero"
    if not expected.part:
        want, got = _without_right_nonfinite_parts(want, got)
    finite = cmath.isfinite(want) and cmath.isfinite(got)
    if (expected.part or not finite) and not _all_finite(operands):
        return "nan_handling"
    positions = np.array([position])
    exact = expected.detail(positions).exact
    if dtypes.format_of(dtype).bits < 32 and rounded(rounded(exact, "float32"), dtype)[0] == got:
        return "double_rounding"
    if not cmath.isfinite(want):
        return (
            "nan_handling" if cmath.isnan(want) or not any(map(_is_huge, operands)) else "overflow"
        )
    form = dtypes.format_of(dtype)
    largest = max((_largest(array) for array in operands), default=0.0)
    terms = max(expected.longest_sum, 1)
    can_overflow = max(largest * largest * terms, terms) > form.largest
    beyond_exp = bool(expected.part) and largest > math.log(form.largest) - 1
    if not cmath.isfinite(got):
        return "overflow" if can_overflow or beyond_exp or cmath.isinf(got) else "nan_handling"
    if severity is Grade.WRONG and got == 0 and (can_overflow or beyond_exp):
        return "overflow"
    # In so narrow a range as float16's, an everyday result lies below that root.
    small = abs(want) if form.min_exponent < -100 or abs(want) < form.smallest_normal else largest
    tiny = 0 < min(largest, small) < math.sqrt(form.smallest_normal)
    if severity is Grade.WRONG and tiny and abs(got) < abs(want) / 2:
        return "underflow"
    if terms > 2:
        narrow = expect(expectation.problem, Reading(narrow_accumulator=True))
        answer = np.array([worst.actual]).astype(expected.array.dtype)
        within = grade(narrow.outputs[worst.output], positions, answer).grades[0] <= Grade.IMPRECISE
        # In a long enough sum the worst case admits anything, so the sign must at least survive.
        plausible = want == 0 or (got != 0 and (got / want).real > 0)
        plausible |= worst.error <= min(terms * form.roundoff, 0.25) * largest
        if within and (severity is Grade.IMPRECISE or plausible):
            return "accumulation" if severity is Grade.WRONG or terms > 64 else "rounding"
    if severity is Grade.IMPRECISE:
        return "cancellation" if worst.error > 64 * form.roundoff * abs(want) else "rounding"
    if not expected.part and expected.longest_sum > 1 and any(map(_is_huge, operands)):
        return "overflow"
    return "underflow" if tiny and abs(got) < 2 * abs(want) else "wrong_value"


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
    chunks = (array.flat[start : start + CHUNK] for start in range(0, array.size, CHUNK))
    return max((float(size_of(widest(chunk)).max()) for chunk in chunks), default=0.0)
