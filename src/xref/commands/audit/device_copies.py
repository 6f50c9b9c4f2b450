"""Wrong values that a golden gives on purpose, because the device gives them too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.grading import Flaw
from xref.engine.golden.source import Source
from xref.records.kinds import Kind
from xref.records.result import Status, Verdict
from xref.runtime.messages import GoldenReply

_LARGEST = dtypes.format_of("float16").largest


def unsaturated(
    source: Source, answer: Sequence[Array], expected: Sequence[Array]
) -> tuple[list[Array], Flaw | None]:
    """The answer as it would be without clipping to float16's range, if the script does that."""
    mended, is_saturated = list(answer), False
    for number, (given, right) in enumerate(zip(answer, expected, strict=False)):
        if _LARGEST in source.numbers and given.shape == right.shape and right.dtype == np.float16:
            clipped = np.isinf(right) & (given == np.copysign(_LARGEST, right))
            if "nan_to_num" in source.words:
                clipped |= np.isnan(right) & (given == 0)
            mended[number] = np.where(clipped, right.astype(given.dtype), given)
            is_saturated |= bool(clipped.any())
    verdict = Verdict(Status.WRONG, Kind.SATURATION, cause="It clips its result to 65504.")
    return mended, Flaw(verdict, Excuse.SATURATES) if is_saturated else None


def explained(flaw: Flaw, source: Source, reply: GoldenReply) -> Flaw:
    """With the cause that the script, or NumPy's warning, shows."""
    kind = flaw.verdict.kind
    if kind in (Kind.HF32, Kind.TF32) and any("hf32" in word.lower() for word in source.words):
        return replace(flaw, excuse=Excuse.HF32)
    if kind == Kind.SUBNORMAL_FLUSH and reply.overflowed:
        return replace(flaw, verdict=flaw.verdict.of_kind(Kind.OVERFLOW))
    return flaw
