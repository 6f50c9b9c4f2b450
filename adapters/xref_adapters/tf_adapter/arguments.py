"""Attributes in the forms that TensorFlow's operations take."""

from typing import Any

import tensorflow as tf

from xref.adapter import need
from xref_adapters.common.attributes import per_axis


def integers(values: Any) -> Any:
    return tf.constant(values, tf.int64)


def window_sizes(rank: int, *attributes: Any) -> list[list[int]]:
    """Kernel sizes, strides or dilations, each for all the axes of a channels-last batch."""
    sizes = [per_axis(attribute, rank) for attribute in attributes]
    need(all(len(spatial) == rank for spatial in sizes))  # it would read another length otherwise
    return [[1, *spatial, 1] for spatial in sizes]
