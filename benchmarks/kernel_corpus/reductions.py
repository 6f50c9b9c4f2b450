"""Sums, means, variances and scans of rows."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.norms import moments
from kernel_corpus.problem import F16, F32, HALF, Problem, normal, sound
from kernel_corpus.steps import (
    Sum,
    lane_sum,
    pairwise_sum,
    rounded,
    running_sums,
    sequential_sum,
    store,
    tile_sum_in,
    tiled,
    without_last_tile,
)


def row_sum(
    x: Tensor, *, add: Sum = lane_sum, partials: int = 0, mean: bool = False, fault: str = ""
) -> Tensor:
    dtype, n, x = x.dtype, x.shape[-1], x.float()
    if fault == "last_tile_dropped":
        x = without_last_tile(x, 128)
    elif fault == "first_element_twice":
        x = torch.cat([x[:, :1], x], -1)
    elif fault == "tail_reads_next_row":
        x = torch.cat([x, x.roll(-1, 0)[:, : -n % 8]], -1)
    elif fault == "one_row_loses_a_lane":
        x = x.clone()
        x[9, 31::32] = 0
    if fault == "total_in_dtype":
        total = tile_sum_in(dtype, x)
    elif partials:
        total = sum(rounded(add(part), dtype) for part in x.chunk(partials, -1))
    else:
        total = add(x)
    if mean:
        total = total * (1 / (n + -n % 128 if fault == "divided_by_padded_length" else n))
    return store(total[:, 0], dtype, fault)


def variance(x: Tensor, *, add: Sum | None = lane_sum, fault: str = "") -> Tensor:
    return moments(x, add, fault)[1][:, 0].to(x.dtype)


def unfused_variance(x: Tensor) -> Tensor:
    return (x - x.mean(-1, keepdim=True)).pow(2).mean(-1)


def blocked_scan(x: Tensor, *, tile: int, fault: str = "") -> Tensor:
    """Hillis and Steele's scan in each tile, with a carry between tiles."""
    tiles, step = tiled(x.float(), tile), 1
    while step < tile:
        tiles, step = tiles + F.pad(tiles[..., :-step], (step, 0)), step * 2
    carry, done = torch.zeros(len(x), 1), []
    for number, part in enumerate(tiles.unbind(1)):
        done.append(part + carry)
        carry = (part if fault == "carry_of_one_tile_only" else done[-1])[:, -1:].clone()
        if fault == "carry_in_dtype":
            carry = rounded(carry, x.dtype)
        elif fault == "one_row_misses_a_tile" and number == 20:
            carry[3] -= part[3, -1]
    out = torch.cat(done, -1)[:, : x.shape[-1]]
    return (F.pad(out[:, :-1], (1, 0)) if fault == "exclusive" else out).to(x.dtype)


def problems() -> Iterator[Problem]:
    lanes, reference = sound("lanes", row_sum), partial(torch.sum, dim=-1)
    kernels = [
        lanes,
        sound("sequential", row_sum, add=sequential_sum),
        sound("pairwise", row_sum, add=pairwise_sum),
        sound("8_partials_in_dtype", row_sum, partials=8),
        sound("torch", reference),
        lanes.bug("last_tile_dropped", "dropped_tile"),
        lanes.bug("first_element_twice"),
        lanes.bug("tail_reads_next_row"),
        lanes.bug("one_row_loses_a_lane"),
        lanes.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        lanes.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem("sum", "sum", [normal(128, 4099)], reference, kernels, {"axis": -1})

    lanes, reference = sound("lanes", row_sum, mean=True), partial(torch.mean, dim=-1)
    kernels = [
        lanes,
        sound("2_partials_in_dtype", row_sum, mean=True, partials=2),
        sound("torch", reference),
        lanes.bug("divided_by_padded_length", "padded_tile", "constant_factor"),
        lanes.bug("last_tile_dropped", "dropped_tile"),
        lanes.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
    ]
    yield Problem("mean", "mean", [normal(64, 5000)], reference, kernels, {"axis": -1})

    two_pass, reference = sound("two_pass", variance), partial(torch.var, dim=-1, correction=0)
    variants = [two_pass, sound("welford", variance, add=None), sound("torch", reference)]
    kernels = [
        *variants,
        sound("unfused", unfused_variance),
        two_pass.bug("unbiased_variance", "attribute", "constant_factor", dtypes=F16 + F32),
        two_pass.bug("last_tile_dropped", "dropped_tile"),
        two_pass.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
    ]
    yield Problem("var", "var", [normal(64, 4096)], reference, kernels, {"axis": -1})
    kernels = [*variants, two_pass.bug("one_pass_variance", "one_pass_variance", dtypes=F16 + F32)]
    draws = [normal(64, 4096, mean=300)]
    yield Problem("var_large_mean", "var", draws, reference, kernels, {"axis": -1})

    blocked, reference = sound("blocked", blocked_scan, tile=64), partial(torch.cumsum, dim=-1)
    kernels = [
        blocked,
        sound("one_block", blocked_scan, tile=8192),
        sound("sequential", lambda x: running_sums(x.float()).to(x.dtype)),
        sound("torch", reference),
        blocked.bug("carry_of_one_tile_only"),
        blocked.bug("one_row_misses_a_tile", "dropped_tile"),
        blocked.bug("carry_in_dtype", "half_precision_accumulation", dtypes=HALF),
        blocked.bug("exclusive", "attribute"),
    ]
    yield Problem("cumsum", "cumsum", [normal(8, 4200)], reference, kernels, {"axis": -1})
