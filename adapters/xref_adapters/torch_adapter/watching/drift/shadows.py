"""What each tensor holds in the other runs: in float64 first, and then in those that round.

A shadow belongs to a tensor's memory, so views and in-place steps need no care, and it goes when
that memory does. A tensor without one, such as a weight, is the same in every run.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from xref.base.drift import ROUNDED_RUNS
from xref_adapters.torch_adapter.tracing.tensors import is_plain

# The bits of float64 that each lacks. A narrower float's rounding is part of a model's meaning.
_DROPPED = {torch.bfloat16: 45, torch.float16: 42, torch.float32: 29}
_PARTS = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def part_of(dtype: Any) -> Any:
    return _PARTS.get(dtype, dtype)


def is_rounded(x: Any) -> bool:
    """Whether it is a tensor that the runs may differ in."""
    is_float = isinstance(x, torch.Tensor) and part_of(x.dtype) in (*_DROPPED, torch.float64)
    return is_float and is_plain(x)


def wide(dtype: Any) -> Any:
    return torch.complex128 if dtype.is_complex else torch.float64


def rounded(x: Any, dtype: Any, random: np.random.Generator | None) -> Any:
    """To nearest, or else up or down with odds that leave the mean as it is."""
    if random and (dropped := _DROPPED.get(dtype)) and x.dtype == torch.float64:
        bits = torch.from_numpy(np.asarray(random.integers(1 << dropped, size=[*x.shape])))
        x = bits.add_(x.resolve_neg().view(torch.int64)).bitwise_and_(-1 << dropped).view(x.dtype)
    return x.to(dtype)


@dataclass
class _Shadow:
    seen: Any  # the real elements, to notice a write that the dispatcher did not see
    runs: list[Any]


class Shadows:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._shadows: WeakKeyDictionary[Any, _Shadow] = WeakKeyDictionary()
        self._originals: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def __contains__(self, tensor: Any) -> bool:
        return self._of(tensor) is not None

    def add_cast(self, cast: Any, original: Any) -> None:
        """A weight that was rounded from another. The runs round it anew, and hold no copies."""
        whole = torch.empty_strided(cast.shape, cast.stride(), dtype=original.dtype)
        is_alike = original.is_cpu and original.stride() == cast.stride()
        same = is_alike and not original.storage_offset()
        self._originals[cast.untyped_storage()] = original if same else whole.copy_(original)

    def is_stale(self, tensor: Any) -> bool:
        if (shadow := self._of(tensor)) is None:
            return False
        seen, real = _view(shadow.seen, tensor), tensor.detach().cpu()
        return not (seen.equal(real) or ((seen == real) | seen.isnan() & real.isnan()).all())

    def read(self, tensor: Any) -> list[Any]:
        if shadow := self._of(tensor):
            return [_view(run, tensor) for run in shadow.runs]
        if is_rounded(tensor) and tensor.untyped_storage() in self._originals:
            exact = _view(self._originals[tensor.untyped_storage()], tensor).double()
            return [exact, *(rounded(exact, tensor.dtype, x) for x in self.generators())]
        return [tensor.detach().cpu()] * (1 + ROUNDED_RUNS)

    def generators(self) -> list[np.random.Generator | None]:
        """How each of the rounded runs rounds."""
        return [None, *[self.random] * (ROUNDED_RUNS - 1)]

    def write(self, tensor: Any, runs: Sequence[Any]) -> None:
        """After the real run has written it."""
        if (shadow := self._of(tensor)) is None:
            whole = tensor.new_empty(0, dtype=part_of(tensor.dtype)).set_(tensor.untyped_storage())
            seen = whole.to("cpu", copy=True)
            copies = [seen.clone() for _ in range(ROUNDED_RUNS)]
            shadow = _Shadow(seen, [seen.to(torch.float64, copy=True), *copies])
            self._shadows[tensor.untyped_storage()] = shadow
        targets = [_view(x, tensor) for x in (shadow.seen, *shadow.runs)]
        for target, values in zip(targets, [tensor.detach(), *runs], strict=True):
            copy_into(target, values)

    def restart(self, tensor: Any) -> None:
        """Every run goes on from its real elements."""
        if tensor in self and tensor.nbytes < tensor.untyped_storage().nbytes():
            self.write(tensor, [tensor.detach()] * (1 + ROUNDED_RUNS))
        else:
            self.forget(tensor)

    def forget(self, tensor: Any) -> None:
        if is_plain(tensor):
            self._shadows.pop(tensor.untyped_storage(), None)

    def _of(self, tensor: Any) -> _Shadow | None:
        shadow = self._shadows.get(tensor.untyped_storage()) if is_rounded(tensor) else None
        if shadow is None or shadow.seen.dtype != part_of(tensor.dtype):  # its bits are read
            return None
        return shadow if shadow.seen.nbytes >= tensor.untyped_storage().nbytes() else None


def copy_into(target: Any, values: Any) -> None:
    """The target may be expanded."""
    once = tuple(slice(None if stride else 1) for stride in target.stride())
    with suppress(RuntimeError):  # its elements overlap in some other way
        target[once].copy_(values[once])


def _view(whole: Any, like: Any) -> Any:
    dtype = whole.dtype
    if like.is_complex():
        dtype = torch.complex128 if dtype == torch.float64 else like.dtype
    view = torch.empty(0, dtype=dtype)
    view.set_(whole.untyped_storage(), like.storage_offset(), like.shape, like.stride())
    view = view.conj() if like.is_conj() else view
    return view._neg_view() if like.is_neg() else view
