"""PyTorch in a worker."""

from collections.abc import Sequence
from typing import Any

import torch

from xref.adapter import Adapter, BitView, Compute, collect_bindings

_BITS = {
    torch.bfloat16: torch.uint16,
    torch.float8_e4m3fn: torch.uint8,
    torch.float8_e5m2: torch.uint8,
}


def _to_array(tensor: Any) -> Any:
    return tensor.detach().resolve_conj().resolve_neg().numpy()


def _to_bits(tensor: Any) -> tuple[Any, str]:
    bits = tensor.detach().view(_BITS[tensor.dtype]) if tensor.dtype in _BITS else tensor
    return _to_array(bits), str(tensor.dtype).removeprefix("torch.")


def _pull_back(function: Compute, tensors: Sequence[Any], upstream: Any) -> Sequence[Any]:
    leaves = [tensor.requires_grad_() for tensor in tensors]
    return list(torch.autograd.grad(function(*leaves), leaves, upstream, materialize_grads=True))


adapter = Adapter(
    version=torch.__version__,
    bindings=collect_bindings(f"{__package__}.routes"),
    to_tensor=torch.from_numpy,
    to_array=_to_array,
    pull_back=_pull_back,
    bit_view=BitView(
        lambda bits, name: torch.from_numpy(bits).view(getattr(torch, name)), _to_bits
    ),
    settings=lambda: {
        "threads": torch.get_num_threads(),
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
    },
)
