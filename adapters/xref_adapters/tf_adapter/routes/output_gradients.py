from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.output_gradients import COMPOSITES

_KERNELS = {
    "tanh_grad": tf.raw_ops.TanhGrad,
    "sigmoid_grad": tf.raw_ops.SigmoidGrad,
    "sqrt_grad": tf.raw_ops.SqrtGrad,
    "rsqrt_grad": tf.raw_ops.RsqrtGrad,
    "reciprocal_grad": tf.raw_ops.ReciprocalGrad,
}


def _unbroadcast(kernel: Compute) -> Compute:
    def compute(y: Any, dy: Any) -> Any:
        need(y.shape == dy.shape)
        return kernel(y=y, dy=dy)

    return compute


BINDINGS: Bindings = {
    name: [_unbroadcast(kernel), COMPOSITES[name]] for name, kernel in _KERNELS.items()
}
