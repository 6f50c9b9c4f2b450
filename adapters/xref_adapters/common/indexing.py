from typing import Any

import numpy as np

from xref.adapter import need


def scatter_coordinates(index: Any, src: Any, axis: int) -> tuple[tuple[Any, ...], Any]:
    """The coordinates that an along-axis index stands for, and the part of src that it covers."""
    need(-len(index.shape) <= axis < len(index.shape))
    coordinates = list(np.indices(tuple(index.shape)))
    coordinates[axis] = index
    return tuple(coordinates), src[tuple(slice(size) for size in index.shape)]
