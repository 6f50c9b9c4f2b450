"""Which cases a route takes."""

from typing import Any

import tensorflow as tf

from xref.adapter import Compute, need


def eagerly(compute: Compute) -> Compute:
    """For a route that reads a tensor's values or makes a variable, which no compiled one can."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        need(tf.executing_eagerly())
        return compute(*tensors, **attrs)

    return route
