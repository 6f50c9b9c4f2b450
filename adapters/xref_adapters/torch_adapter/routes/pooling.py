from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import output_sizes, per_axis
from xref_adapters.common.pooling import RANKS
from xref_adapters.common.windows import in_layout


def _sliding(function: Compute, rank: int, x: Any, *, stride: Any, **attrs: Any) -> Any:
    return function(x, stride=[] if stride is None else stride, **attrs)


def _average_of_rows(x: Any, *, divisor_override: int | None, **attrs: Any) -> Any:
    need(divisor_override is None)
    return _sliding(F.avg_pool1d, 1, x, **attrs)


def _rows_as_images(x: Any, *, kernel_size: Any, stride: Any, padding: Any, **attrs: Any) -> Any:
    kernel = [1, *per_axis(kernel_size, 1)]
    steps = kernel if stride in (None, []) else [1, *per_axis(stride, 1)]
    return F.avg_pool2d(x[:, :, None], kernel, steps, [0, *per_axis(padding, 1)], **attrs)[:, :, 0]


def _adaptive(function: Compute, rank: int, x: Any, *, output_size: Any) -> Any:
    if isinstance(output_size, list) and len(output_size) == rank:
        output_size = output_sizes(x.shape[-rank:], output_size)
    return function(x, output_size)


def _lp(function: Compute, rank: int, x: Any, *, kernel_size: Any, **attrs: Any) -> Any:
    kernel = per_axis(kernel_size, rank)
    return function(x, kernel_size=kernel[0] if len(kernel) == 1 else kernel, **attrs)


_CALLS: dict[str, Compute] = {
    "avg_pool{}d": _sliding,
    "max_pool{}d": _sliding,
    "max_pool{}d_with_indices": _sliding,
    "adaptive_avg_pool{}d": _adaptive,
    "adaptive_max_pool{}d": _adaptive,
    "adaptive_max_pool{}d_with_indices": _adaptive,
    "lp_pool{}d": _lp,
}
BINDINGS: Bindings = {
    **{
        name.format(rank): in_layout(
            torch, rank, partial(call, getattr(F, name.format(rank)), rank), needs_batch=False
        )
        for name, call in _CALLS.items()
        for rank in RANKS
    },
    "avg_pool1d": [
        in_layout(torch, 1, _average_of_rows, needs_batch=False),
        composite(in_layout(torch, 1, _rows_as_images), "only avg_pool2d has divisor_override"),
    ],
}
