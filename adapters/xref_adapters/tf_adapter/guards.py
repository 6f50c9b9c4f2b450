"""Which cases a route takes."""

from typing import Any

import tensorflow as tf

from xref.adapter import Compute, Route, composite, need


def native_if(is_plain: Compute, compute: Compute, why: str) -> list[Compute | Route]:
    """For a route that is one call of TensorFlow's on plain cases, and adds steps on others."""

    def only(plain: bool) -> Compute:
        def route(*tensors: Any, **attrs: Any) -> Any:
            need(bool(is_plain(*tensors, **attrs)) == plain)
            return compute(*tensors, **attrs)

        return route

    return [only(True), composite(only(False), why)]


def eagerly(compute: Compute) -> Compute:
    """For a route that reads a tensor's values or makes a variable, which no compiled one can."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        need(tf.executing_eagerly())
        return compute(*tensors, **attrs)

    return route
