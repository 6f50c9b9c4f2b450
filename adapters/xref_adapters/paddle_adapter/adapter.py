"""Paddle in a worker."""

import os
from collections.abc import Sequence
from typing import Any

import paddle

from xref.adapter import Adapter, BitView, Compute, collect_bindings, need
from xref.base.arrays import BIT_PATTERNS
from xref_adapters.paddle_adapter.dtypes import name_of, named

_BINDINGS = collect_bindings("xref_adapters.paddle_adapter")


def _to_tensor(array: Any) -> Any:
    need(array.dtype != "uint16")
    return paddle.to_tensor(array)


def _from_bits(bits: Any, name: str) -> Any:
    if name == "bfloat16":
        return paddle.to_tensor(bits)
    return paddle.to_tensor(bits.ravel()).view(named(name)).reshape(bits.shape)


def _to_bits(tensor: Any) -> tuple[Any, str]:
    name = name_of(tensor)
    return tensor.numpy().view(BIT_PATTERNS[name]) if name in BIT_PATTERNS else tensor.numpy(), name


def _to_array(tensor: Any) -> Any:
    array, name = _to_bits(tensor)
    if name not in BIT_PATTERNS:
        return array
    import ml_dtypes  # Paddle's environment needs it for these dtypes only

    return array.view(getattr(ml_dtypes, name))


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    for tensor in tensors:
        tensor.stop_gradient = False
    output = function(*tensors)
    need(output.shape == upstream.shape)  # nothing checks it, and kernels read past the end
    # It may refuse: an input counts as unused also where its gradient is merely not implemented.
    return list(paddle.grad([output], list(tensors), [upstream]))


def _device_of(tensor: Any) -> str:
    return str(tensor.place).removeprefix("Place(").removesuffix(")")


def adapter(device: str) -> Adapter:
    place = device.replace("cuda", "gpu")
    paddle.set_device(place)
    if device != "cpu" and _device_of(paddle.ones([1])) == "cpu":
        raise LookupError("its tensors stay on the CPU")
    setup = ["import paddle", f"paddle.set_device({place!r})"]
    if device != "cpu":
        # Otherwise it runs on the CPU whatever the device has no kernel for.
        paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})
        setup += ['paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})']
    # Its convolutions use TF32 by default. The host sets this variable, which also binds gradients.
    tf32 = place.startswith("gpu") and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
    if place.startswith("gpu") and not tf32:
        setup[1:1] = ["import os", 'os.environ["NVIDIA_TF32_OVERRIDE"] = "0"']
    return Adapter(
        version=paddle.__version__,
        bindings=_BINDINGS,
        to_tensor=_to_tensor,
        to_array=_to_array,
        pull_back=_pull_back,
        bit_view=BitView(_from_bits, _to_bits),
        device_of=_device_of,
        settings=lambda: {
            "threads": paddle.get_flags("FLAGS_paddle_num_threads")["FLAGS_paddle_num_threads"],
            "tf32": tf32,
        },
        script_setup=setup,
    )
