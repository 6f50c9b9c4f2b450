"""Between PyTorch's tensors and NumPy's arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

from xref.base.arrays import BIT_PATTERNS, Array, dtype_of, numpy_dtype
from xref.base.graph import leaves

DTYPES = {"bool", "float16", "float32", "float64", "complex64", "complex128", *BIT_PATTERNS} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_plain(tensor: Any) -> bool:
    """Whether its elements can be read as an array."""
    is_dense = tensor.layout == torch.strided and not (
        tensor.is_nested or tensor.is_meta or tensor._is_zerotensor()
    )
    is_own = not torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
    is_own &= not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return is_dense and is_own and dtype_name(tensor.dtype) in DTYPES


def is_under_no_grad() -> bool:
    """Autograd is off in a custom Function's forward too, but so are forward-mode gradients."""
    return not torch.is_grad_enabled() and bool(
        torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
    )


def to_array(tensor: Any) -> Array:
    """It shares the memory of a tensor on the CPU."""
    plain, dtype = tensor.detach().cpu().resolve_conj().resolve_neg(), dtype_name(tensor.dtype)
    if dtype in BIT_PATTERNS:
        plain = plain.view(getattr(torch, BIT_PATTERNS[dtype].removeprefix("u")))
    if plain.numel():  # memory that NumPy has seen can never be resized, so it sees an alias
        plain = from_dlpack(to_dlpack(plain))
    else:
        plain = torch.empty(plain.shape, dtype=plain.dtype, device="cpu")
    array: Array = plain.numpy(force=True).view(numpy_dtype(dtype))
    return array


def to_tensor(array: Array, device: str) -> Any:
    """A view keeps its strides and its offset, and the memory around it is copied with it."""
    size, dtype = array.itemsize, getattr(torch, dtype_of(array))
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device=device)
    if any(stride < 0 or stride % size for stride in array.strides):
        array = array.copy()  # PyTorch has no such strides
    owner: Any = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    strides = [stride // size for stride in array.strides]
    offset = array.ctypes.data - owner.ctypes.data if isinstance(owner, np.ndarray) else -1
    if offset >= 0 and offset % size == owner.nbytes % size == 0 and owner.flags.forc:
        memory = owner.ravel("K")
    else:
        span = 1 + sum((n - 1) * stride for n, stride in zip(array.shape, strides, strict=True))
        bits = array.view(f"V{size}")
        memory, offset = np.lib.stride_tricks.as_strided(bits, (span,), (size,)), 0
    flat = torch.tensor(memory.view(np.uint8), device=device).view(dtype)
    return flat.as_strided(array.shape, strides, offset // size).detach()


def tensors_in(nest: Any) -> list[Any]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, torch.Tensor)]


def wait_for(tensors: Iterable[Any]) -> None:
    """Before another thread reads them, as that has other streams."""
    for kind in {x.device.type for x in tensors if not x.is_cpu}:
        getattr(getattr(torch, kind, None), "synchronize", lambda: None)()
