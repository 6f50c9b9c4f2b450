"""An error on one scale for all operators, to draw. It decides no verdict."""

import math

import numpy as np

from xref.base import dtypes
from xref.commands.check.blame import JudgedAnswer
from xref.numerics.rounding import widest
from xref.oracle import Expectation
from xref.oracle.evaluate import NEITHER


def relative_error(expectation: Expectation, answer: JudgedAnswer) -> float | None:
    """The largest error as a share of its output's largest element; None if it has no size.

    Of a large output it takes one region, and the element that the verdict names.
    """
    worst, shares = answer.verdict.worst, [0.0]
    if answer.verdict.status.is_finding and not (worst and math.isfinite(worst.error)):
        return None
    pairs = zip(expectation.outputs, answer.outputs, strict=False)
    for number, (expected, actual) in enumerate(pairs):
        is_named = worst is not None and worst.output == number
        may_differ = answer.verdict.max_ulp and expected.dtype.name in dtypes.INEXACT
        if actual is None or expected.by_property or not (may_differ or is_named):
            continue
        region = expected.regions[len(expected.regions) // 2]
        with np.errstate(all="ignore"):
            piece = expected.piece(region, NEITHER)
            exact, got = (widest(np.asarray(x)) + 0.0 for x in (piece.array, actual[region]))
            counts = np.isfinite(exact) & np.isfinite(got)
            counts = counts if piece.open_elements is None else counts & ~piece.open_elements
            error = float(np.abs(got - exact).max(initial=0, where=counts))
            largest = float(np.abs(exact).max(initial=0, where=counts))
        error = max(error, worst.error) if worst and is_named else error
        shares.append(error / largest if largest else float(error > 0))
    return max(shares)
