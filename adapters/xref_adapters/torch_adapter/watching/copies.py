"""A call's inputs as they were before it, in the host's memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from xref.base.arrays import BIT_PATTERNS, Array, dtype_of, numpy_dtype
from xref.base.graph import leaves
from xref_adapters.common.tracing import map_leaves
from xref_adapters.torch_adapter.tracing.tensors import dtype_name, tensors_in, to_array
from xref_adapters.torch_adapter.watching import schemas

_LARGE = 1 << 21  # bytes
_BLOCK = 1 << 12


@dataclass(frozen=True, eq=False)
class Copy:
    array: Array
    sums: Array | None = None  # of its bits, if it is no copy after all, but the tensor's memory

    @classmethod
    def of(cls, tensor: Any, *, may_borrow: bool) -> "Copy":
        array = to_array(tensor)
        if not tensor.is_cpu:
            return cls(array)
        if may_borrow and array.nbytes >= _LARGE and (array.flags.forc):
            return cls(array, _sums(array))
        return cls(array.copy("K"))  # by NumPy, as the backend's copy may be the kernel at fault

    def tensor(self) -> Any:
        """It shares this memory."""
        name, plain = dtype_of(self.array), self.array
        if name in BIT_PATTERNS:
            plain = plain.view(BIT_PATTERNS[name].removeprefix("u"))
        return torch.from_numpy(plain).view(getattr(torch, name))

    def differs_from(self, tensor: Any) -> bool:
        now = to_array(tensor)
        if self.sums is not None:
            return not np.array_equal(_sums(now), self.sums)
        bits = f"u{now.itemsize}" if now.itemsize <= 8 else f"V{now.itemsize}"
        return not np.array_equal(now.view(bits), self.array.view(bits))


def _sums(array: Array) -> Array:
    memory = array.ravel("K").view(np.uint8)
    whole = memory.size - memory.size % _BLOCK
    blocks = memory[:whole].view(np.uint64).reshape(-1, _BLOCK // 8)
    return np.concatenate([blocks.sum(1), memory[whole:]])


def copies_of(operator: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Weights are most of what a model reads, so those of a call that writes none are borrowed."""
    unread = schemas.unread_names(operator)
    may_borrow = operator.namespace == "aten" and not schemas.changed_names(operator, arguments)

    def copied(name: str, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        if name in unread:  # zeros take no memory until they are written
            return Copy(np.zeros(x.shape, numpy_dtype(dtype_name(x.dtype))))
        return Copy.of(x, may_borrow=may_borrow)

    return {name: map_leaves(partial(copied, name), value) for name, value in arguments.items()}


def changed_inputs(
    operator: Any, arguments: Mapping[str, Any], before: Mapping[str, Any]
) -> list[str]:
    """An input that shares its memory with an output changes rightly."""
    changing = schemas.changed_names(operator, arguments)
    targets = tensors_in([arguments[name] for name in changing])
    read = arguments.keys() - {*changing, *schemas.unread_names(operator)}
    return [
        name
        for name, value in arguments.items()
        if name in read
        for x, copy in zip(leaves([value]), leaves([before[name]]), strict=True)
        if isinstance(copy, Copy)
        and not any(torch._C._is_alias_of(x, target) for target in targets)
        and copy.differs_from(x)
    ]
