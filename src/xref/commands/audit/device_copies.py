"""Wrong values that a golden gives on purpose, because the device gives them too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.grading import Flaw
from xref.engine.golden.script import Golden
from xref.engine.golden.source import Source
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.runtime.messages import GoldenReply

_HALF = dtypes.format_of("float16")


def unsaturated(
    source: Source, answer: Sequence[Array], expected: Sequence[Array]
) -> tuple[list[Array], Flaw | None]:
    """The answer as it would be without clipping to float16's range, if the script does that."""
    mended, is_saturated = list(answer), False
    for number, (given, right) in enumerate(zip(answer, expected, strict=False)):
        if (
            _HALF.largest in source.numbers
            and given.shape == right.shape
            and right.dtype == np.float16
        ):
            clipped = np.isinf(right) & (given == np.copysign(_HALF.largest, right))
            if "nan_to_num" in source.words:
                clipped |= np.isnan(right) & (given == 0)
            mended[number] = np.where(clipped, right.astype(given.dtype), given)
            is_saturated |= bool(clipped.any())
    verdict = Verdict(Status.WRONG, Kind.SATURATION, cause="It clips its result to 65504.")
    return mended, Flaw(verdict, Excuse.SATURATES) if is_saturated else None


def _is_within_hf32(verdict: Verdict, expected: Sequence[Array]) -> bool:
    if not (verdict.worst and verdict.kind == Kind.WRONG_VALUE):
        return False
    right = expected[verdict.worst.output]
    largest = np.abs(right[np.isfinite(right)]).max(initial=1)
    return bool(right.dtype == np.float32 and verdict.worst.error < 2.0**-9 * largest)


def explained(
    flaw: Flaw, golden: Golden, source: Source, reply: GoldenReply, expected: Sequence[Array]
) -> Flaw:
    """With the cause that the script, or NumPy's warning, shows."""
    kind = flaw.verdict.kind
    if any("hf32" in word.lower() for word in source.words):
        # Above the kernel's level it is the default, and may round the sum and the bias too.
        is_default = golden.harness.passes_torch and _is_within_hf32(flaw.verdict, expected)
        if kind in (Kind.HF32, Kind.TF32) or is_default:
            return replace(flaw, excuse=Excuse.HF32)
    # No processor flushes float16, but a quotient whose divisor has overflowed looks the same.
    is_half = any(output.dtype == np.float16 for output in reply.outputs)
    if kind == Kind.SUBNORMAL_FLUSH and reply.overflowed and is_half:
        verdict, worst = flaw.verdict.of_kind(Kind.OVERFLOW), flaw.verdict.worst
        is_normal = worst and abs(worst.expected) >= _HALF.smallest_normal
        return replace(
            flaw, verdict=replace(verdict, status=Status.WRONG) if is_normal else verdict
        )
    return flaw
