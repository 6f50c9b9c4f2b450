"""ONNX Runtime in a worker."""

from typing import Any

import numpy as np
import onnxruntime

from xref.adapter import Adapter, collect_bindings, wants_reduced_precision
from xref_adapters.onnxruntime_adapter import session

_BINDINGS = collect_bindings("xref_adapters.onnxruntime_adapter")
# By default the first computes float32 in TF32, and the second in float16.
_FULL_PRECISION: dict[str, Any] = {
    "cuda": {"use_tf32": 0},
    "cann": {"precision_mode": "must_keep_origin_dtype"},
}


def _use_provider_for(device: str) -> None:
    """`cuda:1` is the second device of the CUDAExecutionProvider, and so for any provider."""
    kind, _, number = device.partition(":")
    offered = {
        name.removesuffix("ExecutionProvider").lower(): name
        for name in onnxruntime.get_available_providers()
    }
    if kind not in offered or (kind == "cpu" and number not in ("", "0")):
        raise LookupError(f"its execution providers are {', '.join(offered)}")
    options: dict[str, Any] = {"device_id": int(number)} if number else {}
    if not wants_reduced_precision():
        options |= _FULL_PRECISION.get(kind, {})
    session.PROVIDERS[:] = [(offered[kind], options)]
    session.run("Neg", np.ones(1, np.float32))  # a provider may be built in, yet have no device


def adapter(device: str) -> Adapter:
    _use_provider_for(device)
    return Adapter(
        version=onnxruntime.__version__,
        bindings=_BINDINGS,
        to_tensor=np.asarray,
        to_array=np.asarray,
        device_of=lambda tensor: device,  # no session may hand a node to another provider
        settings=lambda: {
            "threads": session.threads(),
            "opset": session.OPSET,
            "tf32": device.startswith(("cuda", "tensorrt", "cann")) and wants_reduced_precision(),
        },
    )
