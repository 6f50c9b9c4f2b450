"""PyTorch's switches for TF32, HF32 and reductions in 16 bits."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import torch

_CUBLAS, _CUDNN = "backends.cuda.matmul", "backends.cudnn"
_TF32 = {
    "cuda": [f"{_CUBLAS}.allow_tf32", f"{_CUDNN}.allow_tf32"],
    "npu": ["npu.matmul.allow_hf32", "npu.conv.allow_hf32"],
    "xpu": ["backends.mkldnn.allow_tf32"],
}
# These follow the switches above only until something else, such as an import, has set them.
_FP32_PRECISION = {
    "cuda": [
        f"{_CUBLAS}.fp32_precision",
        *(f"{_CUDNN}.{k}.fp32_precision" for k in ("conv", "rnn")),
    ],
    "cpu": [f"backends.mkldnn.{k}.fp32_precision" for k in ("matmul", "conv")],
}
_REDUCTIONS = {
    "cuda": [f"{_CUBLAS}.allow_{k}_reduced_precision_reduction" for k in ("fp16", "bf16")],
}


def set_precision(kind: str, reduced: bool) -> list[str]:
    """Sets the switches of this kind of device, and returns the lines of a script that does so."""
    wanted: dict[str, Any] = dict.fromkeys(_TF32.get(kind, ()), reduced)
    wanted |= dict.fromkeys(_present(_FP32_PRECISION, kind), "tf32" if reduced else "ieee")
    wanted |= dict.fromkeys(_present(_REDUCTIONS, kind), reduced)
    for switch, value in wanted.items():
        owner, _, name = switch.rpartition(".")
        setattr(attrgetter(owner)(torch), name, value)
    return [f"torch.{switch} = {value!r}" for switch, value in wanted.items()]


def precision_on(kind: str) -> dict[str, bool]:
    # Reading `allow_tf32` raises once `fp32_precision` disagrees with it.
    switches = _present(_FP32_PRECISION, kind) or _present(_TF32, kind)
    found = {"tf32": any(value in (True, "tf32", "bf16") for value in switches.values())}
    if reductions := _present(_REDUCTIONS, kind):
        found["reduced_precision_reductions"] = any(reductions.values())
    return found


def reduced_precision_of(operator: str, tensors: Sequence[Any]) -> str | None:
    """That which the switches allow this call's float32 products, in xref's words."""
    kind = next((x.device.type for x in tensors if not x.is_cpu), "cpu")
    switches = _present(_FP32_PRECISION, kind) or _present(_TF32, kind)
    # cuDNN's switch is on by default, and says nothing of a matrix product.
    is_convolution = "conv" in operator or "rnn" in operator
    for switch, value in switches.items():
        is_for_convolutions = any(word in switch for word in ("conv", "cudnn"))
        if value in (True, "tf32") and (kind == "xpu" or is_for_convolutions == is_convolution):
            return "hf32" if kind == "npu" else "tf32"
    return None


def _present(switches: dict[str, list[str]], kind: str) -> dict[str, Any]:
    """The values of those that this version of PyTorch has."""
    values = {}
    for switch in switches.get(kind, ()):
        try:
            values[switch] = attrgetter(switch)(torch)
        except AttributeError:
            continue
    return values
