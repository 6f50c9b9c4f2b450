"""The sums, roundings and stores that kernels are built from. Sums run over the last axis."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LOG2E = math.log2(math.e)
Sum = Callable[[Tensor], Tensor]


def padded(x: Tensor, tile: int, value: float = 0.0) -> Tensor:
    return F.pad(x, (0, -x.shape[-1] % tile), value=value)


def tiled(x: Tensor, tile: int) -> Tensor:
    return padded(x, tile).unflatten(-1, (-1, tile))


def without_last_tile(x: Tensor, tile: int) -> Tensor:
    return x[..., : (x.shape[-1] - 1) // tile * tile]


def running_sums(x: Tensor) -> Tensor:
    # torch's CPU cumsum accumulates in float64.
    return torch.from_numpy(np.add.accumulate(x.numpy(), axis=-1))


def sequential_sum(x: Tensor) -> Tensor:
    return running_sums(x)[..., -1:]


def pairwise_sum(x: Tensor) -> Tensor:
    while x.shape[-1] > 1:
        x = padded(x, 2)
        x = x[..., 0::2] + x[..., 1::2]
    return x


def lane_sum(x: Tensor, lanes: int = 32) -> Tensor:
    """Each lane of a warp sums its stride of the row, and shuffles combine the lanes."""
    return pairwise_sum(sequential_sum(tiled(x, lanes).mT)[..., 0])


def total_in(dtype: torch.dtype, terms: Iterable[Tensor]) -> Tensor:
    """A running total that is rounded to `dtype` after each term."""
    total = torch.zeros(())
    for term in terms:
        total = rounded(total + term, dtype)
    return total


def tile_sum_in(dtype: torch.dtype, x: Tensor, tile: int = 32) -> Tensor:
    return total_in(dtype, tiled(x, tile).sum(-1).split(1, -1))


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype).float()


def with_fraction_bits(x: Tensor, bits: int, *, nearest: bool = True) -> Tensor:
    """float32 with a shorter fraction. Ties round away from zero, as in `cvt.rna.tf32`."""
    unit = 1 << (23 - bits)
    pattern = x.contiguous().view(torch.int32)
    return ((pattern + (unit // 2 if nearest else 0)) & -unit).view(torch.float32)


def operand(x: Tensor, fault: str) -> Tensor:
    """What a matrix unit reads of `x`."""
    if fault in ("tf32", "tf32_truncated"):
        return with_fraction_bits(x, 10, nearest=fault == "tf32")
    return with_fraction_bits(x, 11) if fault == "hf32" else x.float()


def store(x: Tensor, dtype: torch.dtype, fault: str = "") -> Tensor:
    nearest = x.to(dtype)
    if fault != "truncated_store":
        return nearest
    too_far = nearest.float().abs() > x.abs()
    return torch.where(too_far, torch.nextafter(nearest, torch.zeros_like(nearest)), nearest)


def overwritten(index: object, value: float = 0.0) -> Callable[[Tensor], Tensor]:
    """A store that never reaches `index`, where the buffer held `value`."""

    def spoil(out: Tensor) -> Tensor:
        out = out.clone()
        out[index] = value
        return out

    return spoil
