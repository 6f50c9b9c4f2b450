from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.slicing import as_strided, chunk_sizes, narrow, piece_sizes
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.arguments import integers


def _concat(tensors: list[Any], *, axis: int | None) -> Any:
    return tf.concat([tf.reshape(x, [-1]) for x in tensors] if axis is None else tensors, axis or 0)


def _strided_slice(x: Any, *, begin: Any, end: Any, strides: Any, **masks: int) -> Any:
    steps = [1] * len(begin) if strides is None else strides
    return tf.strided_slice(x, integers(begin), integers(end), integers(steps), **masks)


BINDINGS: Bindings = {
    "concat": _concat,
    "stack": tf.stack,
    "unstack": tf.unstack,
    "split": lambda x, *, sizes, axis: tf.split(x, piece_sizes(x, sizes, axis), axis),
    "chunk": composite(lambda x, *, chunks, axis: tf.split(x, chunk_sizes(x, chunks, axis), axis)),
    "narrow": narrow,
    "slice": lambda x, *, begin, size: tf.slice(x, integers(begin), integers(size)),
    "strided_slice": _strided_slice,
    "as_strided": composite(partial(as_strided, xp)),
}
