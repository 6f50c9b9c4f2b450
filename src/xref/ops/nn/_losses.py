"""What losses share."""

from typing import Literal, TypeAlias

import gmpy2
import numpy as np

from xref.spec import Array, Draw, Function, Value, m

Reduction: TypeAlias = Literal["mean", "sum", "none"]


def reduced(losses: Value, reduction: Reduction) -> Value:
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else m.mean(losses)


def signs(draw: Draw) -> Array:
    """Labels of -1 and 1."""
    return np.where(draw.below(2) < 0.5, -1, 1)


# log(1 + exp(x)). Kernels take the slope of its mirror image as sigmoid(x) - 1, which cancels.
log1p_exp = Function(
    lambda x: np.logaddexp(0, x),
    lambda x: x + gmpy2.log1p(gmpy2.exp(-x)) if x > 0 else gmpy2.log1p(gmpy2.exp(x)),
    [lambda x, y: m.through(m.sigmoid(x), 2)],
)
