"""Operators that only CANN has, with its inputs and attributes, from its published formulas.

No framework has a route to them, so they are not listed in the catalogue. They give TTK's rows and
goldens an exact answer.
"""

from collections.abc import Callable, Sequence

from xref.spec import FLOATS, Input, Latitude, Operator, Sample, operator
from xref.spec.accuracy import PROPAGATED
from xref.spec.operator import Formula

PREFIX = "cann_"


def fused(*samples: Sample, dtypes: Sequence[str] = FLOATS) -> Callable[[Formula], Operator]:
    """A kernel may take its steps in another order, which decides what an infinity becomes."""

    def declare(formula: Formula) -> Operator:
        name = PREFIX + formula.__name__
        return operator(
            PROPAGATED, samples, name=name, dtypes=dtypes, nonfinite=Latitude.CUSTOMARY
        )(formula)

    return declare


def statistic(*shape: int, low: float = -1, high: float = 1) -> Input:
    """It is float32 whatever the data are."""
    return Input(shape, "float32", range=(low, high))


def positive(*shape: int) -> Input:
    return Input(shape, range=(0.25, 2))


def number(value: float) -> Input:
    return Input((1,), fill=value)
