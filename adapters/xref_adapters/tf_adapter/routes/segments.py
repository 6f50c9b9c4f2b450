import tensorflow as tf

from xref.adapter import Bindings

_REDUCTIONS = ("sum", "prod", "max", "min")

BINDINGS: Bindings = {
    **{f"segment_{how}": getattr(tf.math, f"segment_{how}") for how in (*_REDUCTIONS, "mean")},
    **{
        f"unsorted_segment_{how}": getattr(tf.math, f"unsorted_segment_{how}")
        for how in _REDUCTIONS
    },
    "sparse_segment_sum": tf.sparse.segment_sum,
    "sparse_segment_mean": tf.sparse.segment_mean,
}
