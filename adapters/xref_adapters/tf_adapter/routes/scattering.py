from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings
from xref_adapters.tf_adapter.guards import eagerly


def _on_variable(name: str, x: Any, indices: Any, updates: Any) -> Any:
    variable = tf.Variable(x)
    getattr(variable, name)(tf.IndexedSlices(updates, indices))
    return variable.read_value()


BINDINGS: Bindings = {
    **{
        f"scatter_{how}": eagerly(partial(_on_variable, f"scatter_{how}"))
        for how in ("update", "sub", "mul", "div", "max", "min")
    },
    **{
        f"scatter_nd_{how}": getattr(tf, f"tensor_scatter_nd_{how}")
        for how in ("update", "add", "sub", "max", "min")
    },
    "scatter_nd": lambda indices, updates, *, shape: tf.scatter_nd(
        indices, updates, tf.constant(shape, indices.dtype)
    ),
}
