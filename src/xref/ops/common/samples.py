"""Shapes and values that the samples and examples of several families use."""

import numpy as np

from xref.spec import Input

MATRIX = (5, 7)
BOX = (3, 4, 5)
EMPTY = (3, 0, 5)
RANK_9 = (2, 1, 2, 1, 3, 1, 2, 1, 2)

# More terms than a 16-bit sum can count, as data or as indices that all name one place.
MANY_ONES = Input((4099,), fill=1)

TWO_BY_TWO = [[1.0, 2.0], [3.0, 4.0]]
TWO_BY_THREE = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]


def one_row(leading_axes: int, *values: float) -> object:
    """Nested lists in which these values follow so many axes of size 1."""
    return np.reshape(values, (*[1] * leading_axes, -1)).tolist()
