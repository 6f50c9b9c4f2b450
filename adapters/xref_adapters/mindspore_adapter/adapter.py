"""MindSpore in a worker, in its eager mode."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import mindspore
from mindspore import ops

from xref.adapter import Adapter, Compute, collect_bindings, wants_reduced_precision

_BINDINGS = collect_bindings("xref_adapters.mindspore_adapter")
_TARGETS = {"cpu": "CPU", "cuda": "GPU", "gpu": "GPU", "npu": "Ascend", "ascend": "Ascend"}
_TF32_SWITCHES = {
    "GPU": ["gpu.op_precision.matmul_allow_tf32", "gpu.op_precision.conv_allow_tf32"],
    "Ascend": ["ascend.op_precision.matmul_allow_hf32", "ascend.op_precision.conv_allow_hf32"],
}


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    return list(ops.GradOperation(get_all=True, sens_param=True)(function)(*tensors, upstream))


def _device_of(tensor: Any) -> str:
    name = str(tensor.device).lower()
    return "cpu" if name.startswith("cpu") else name


def adapter(device: str) -> Adapter:
    kind, _, number = device.partition(":")
    if kind not in _TARGETS or (kind == "cpu" and number not in ("", "0")):
        raise LookupError("it runs on cpu, cuda:N and npu:N")
    target, index = _TARGETS[kind], int(number or 0)
    mindspore.set_device(target, index)
    switches, reduced = _TF32_SWITCHES.get(target, []), wants_reduced_precision()
    for switch in switches:
        attrgetter(switch)(mindspore.device_context)(reduced)
    # Otherwise a kernel's error surfaces at some later call.
    mindspore.runtime.launch_blocking()
    if kind != "cpu" and _device_of(ops.neg(ops.ones(1))) == "cpu":
        raise LookupError("its tensors stay on the CPU")
    return Adapter(
        version=mindspore.__version__,
        bindings=_BINDINGS,
        to_tensor=lambda array: mindspore.Tensor(array),
        to_array=lambda tensor: tensor.asnumpy(),
        pull_back=_pull_back,
        device_of=_device_of,
        settings=lambda: {
            "threads": mindspore.get_context("runtime_num_threads"),
            "tf32": bool(switches) and reduced,
        },
        script_setup=[
            "import mindspore",
            f"mindspore.set_device({target!r}, {index})",
            *(f"mindspore.device_context.{switch}({reduced})" for switch in switches),
            "mindspore.runtime.launch_blocking()",
        ],
    )
