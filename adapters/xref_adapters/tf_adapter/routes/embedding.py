from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.embedding import class_count, reductions
from xref_adapters.common.layout import from_front
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.assignment import reduce_rows
from xref_adapters.tf_adapter.guards import eagerly


def _one_hot(
    indices: Any, *, num_classes: int, axis: int, on_value: float, off_value: float, dtype: str
) -> Any:
    need(num_classes != -1 or tf.executing_eagerly())
    values = xp.asarray(on_value, dtype), xp.asarray(off_value, dtype)
    axis = from_front(axis, len(indices.shape) + 1)
    return tf.one_hot(indices, class_count(indices, num_classes), *values, axis)


BINDINGS: Bindings = {
    **{name: composite(eagerly(compute)) for name, compute in reductions(xp, reduce_rows).items()},
    "embedding": tf.nn.embedding_lookup,
    "one_hot": _one_hot,
}
