"""PyTorch in a worker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from xref.adapter import Adapter, BitView, Compute, Mode, collect_bindings, wants_reduced_precision
from xref_adapters.torch_adapter.casting import dtype_named
from xref_adapters.torch_adapter.fallback import forbid_cpu_fallback
from xref_adapters.torch_adapter.precision import precision_on, set_precision

_BINDINGS = collect_bindings("xref_adapters.torch_adapter")
_SIGNED = {1: torch.int8, 2: torch.int16}  # torch.uint16 came with torch 2.3


def _to_array(tensor: Any) -> Any:
    return tensor.detach().cpu().resolve_conj().resolve_neg().numpy()


def _to_bits(tensor: Any) -> tuple[Any, str]:
    name = str(tensor.dtype).removeprefix("torch.")
    if tensor.is_floating_point() and not hasattr(np, name):
        tensor = tensor.detach().view(_SIGNED[tensor.element_size()])
        return _to_array(tensor).view(f"u{tensor.element_size()}"), name
    return _to_array(tensor), name


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    leaves = [tensor.requires_grad_() for tensor in tensors]
    return list(torch.autograd.grad(function(*leaves), leaves, upstream, materialize_grads=True))


def _compiled(function: Compute) -> Compute:
    torch.compiler.reset()  # past its limit on recompiling, it would quietly run eagerly
    compiled: Compute = torch.compile(function)
    return compiled


def adapter(device: str) -> Adapter:
    def to_tensor(array: Any) -> Any:
        return torch.from_numpy(array).to(device)

    def from_bits(bits: Any, name: str) -> Any:
        return torch.from_numpy(bits.view(f"i{bits.itemsize}")).view(dtype_named(name)).to(device)

    kind, setup, synchronize = device.partition(":")[0], [], None
    if device != "cpu":
        torch.ones(1, device=device).cpu()
        torch.set_default_device(device)
        setup = ["import torch", f"torch.set_default_device({device!r})"]
        if kind != "cpu":
            setup += set_precision(kind, wants_reduced_precision())
            forbid_cpu_fallback(kind)
            module = getattr(torch, kind, None)
            if ":" in device and (select := getattr(module, "set_device", None)):
                select(device)  # or it would wait for device 0, and take memory there
            synchronize = getattr(module, "synchronize", None)
    return Adapter(
        version=torch.__version__,
        bindings=_BINDINGS,
        to_tensor=torch.from_numpy if device == "cpu" else to_tensor,
        to_array=_to_array,
        pull_back=_pull_back,
        bit_view=BitView(from_bits, _to_bits),
        modes={"compile": Mode("compiles it with torch.compile", _compiled, is_workaround=False)},
        device_of=lambda tensor: str(tensor.device),
        settings=lambda: {
            "threads": torch.get_num_threads(),
            "cpu_capability": torch.backends.cpu.get_cpu_capability(),
            **precision_on(kind),
        },
        script_setup=setup,
        wait_for=synchronize and (lambda tensors: synchronize()),
    )
