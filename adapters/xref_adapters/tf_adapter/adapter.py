"""TensorFlow in a worker."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from xref.adapter import (
    Adapter,
    Compute,
    Mode,
    collect_bindings,
    usable_cpus,
    wants_reduced_precision,
)

_BINDINGS = collect_bindings("xref_adapters.tf_adapter")


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = function(*tensors)
    gradients = tape.gradient(output, tensors, upstream, unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in gradients]  # some come as slices


def _compiled(function: Compute) -> Compute:
    compiled: Compute = tf.function(function, jit_compile=True, autograph=False)
    return compiled


def _device_of(tensor: Any) -> str:
    name = str(getattr(tensor, "device", "CPU:0")).rpartition("device:")[2]
    return name.lower().removesuffix(":0") if name == "CPU:0" else name.lower()


def adapter(device: str) -> Adapter:
    kind, _, number = device.upper().replace("CUDA", "GPU").partition(":")
    setup = []
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    else:
        name = tf.config.list_logical_devices(kind)[int(number or 0)].name
        # Soft placement would run on the CPU whatever the device has no kernel for.
        tf.config.set_soft_device_placement(False)
        tf.device(name).__enter__()
        setup = ["import tensorflow as tf", "tf.config.set_soft_device_placement(False)"]
        setup += [f"tf.device({name!r}).__enter__()"]
        reduced = wants_reduced_precision()
        tf.config.experimental.enable_tensor_float_32_execution(reduced)
        setup += [f"tf.config.experimental.enable_tensor_float_32_execution({reduced})"]
    return Adapter(
        version=tf.__version__,
        bindings=_BINDINGS,
        to_tensor=tf.convert_to_tensor,
        to_array=lambda tensor: tensor.numpy(),
        pull_back=_pull_back,
        modes={"xla": Mode("compiles it with tf.function(jit_compile=True)", _compiled)},
        device_of=_device_of,
        settings=lambda: {
            "threads": tf.config.threading.get_intra_op_parallelism_threads() or usable_cpus(),
            "tf32": kind != "CPU" and tf.config.experimental.tensor_float_32_execution_enabled(),
        },
        script_setup=setup,
    )
