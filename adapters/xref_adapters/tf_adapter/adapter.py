"""TensorFlow in a worker, eagerly and on the CPU."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from xref.adapter import Adapter, Compute, Mode, collect_bindings, usable_cpus

tf.config.set_visible_devices([], "GPU")


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = function(*tensors)
    gradients = tape.gradient(output, tensors, upstream, unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in gradients]  # some come as slices


def _compiled(function: Compute) -> Compute:
    compiled: Compute = tf.function(function, jit_compile=True, autograph=False)
    return compiled


adapter = Adapter(
    version=tf.__version__,
    bindings=collect_bindings(f"{__package__}.routes"),
    to_tensor=tf.convert_to_tensor,
    to_array=lambda tensor: tensor.numpy(),
    pull_back=_pull_back,
    modes={"xla": Mode("compiles it with tf.function(jit_compile=True)", _compiled)},
    settings=lambda: {
        "threads": tf.config.threading.get_intra_op_parallelism_threads() or usable_cpus()
    },
)
