"""Matrix products and convolution."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import F32, HALF, Problem, normal, sound
from kernel_corpus.steps import operand, overwritten, rounded, store, total_in


def accumulate(a: Tensor, b: Tensor, tile: int = 32, splits: int = 1, fault: str = "") -> Tensor:
    """The float32 accumulator of a tiled product. Split-K stores its partials in the dtype."""
    dtype = a.dtype
    a, b = operand(a, fault), operand(b, fault)
    if fault == "inputs_in_bfloat16":
        a, b = rounded(a, torch.bfloat16), rounded(b, torch.bfloat16)
    if fault == "last_k_dropped":
        a, b = a[..., :-1], b[..., :-1, :]
    terms = [x @ y for x, y in zip(a.split(tile, -1), b.split(tile, -2), strict=True)]
    if fault == "last_tile_dropped":
        terms.pop()
    elif fault == "one_block_skips_a_tile":
        terms[len(terms) // 2][..., 16:32, 32:48] = 0
    elif fault == "stale_pipeline_stage":
        terms[-1] = terms[-3]
    elif fault == "tail_not_masked":
        # Shared memory still holds the tile before.
        end = (len(terms) - 1) * tile
        stale = slice(end - -a.shape[-1] % tile, end)
        terms.append(a[..., stale] @ b[..., stale, :])
    if fault == "total_in_dtype":
        return total_in(dtype, terms)
    if splits == 1:
        return sum(terms)
    partials = [rounded(sum(terms[n::splits]), dtype) for n in range(splits)]
    return sum(partials[:-1] if fault == "one_split_lost" else partials)


def gemm(a: Tensor, b: Tensor, *, tile: int = 32, splits: int = 1, fault: str = "") -> Tensor:
    return store(accumulate(a, b, tile, splits, fault), a.dtype, fault)


def split_k_float32(a: Tensor, b: Tensor) -> Tensor:
    parts = zip(a.float().chunk(16, -1), b.float().chunk(16, -2), strict=True)
    return sum(x @ y for x, y in parts).to(a.dtype)


def split_k_atomic(a: Tensor, b: Tensor, *, splits: int) -> Tensor:
    parts = zip(a.float().chunk(splits, -1), b.float().chunk(splits, -2), strict=True)
    return total_in(a.dtype, (rounded(x @ y, a.dtype) for x, y in parts)).to(a.dtype)


def one_k_at_a_time(a: Tensor, b: Tensor) -> Tensor:
    total = torch.zeros(a.shape[0], b.shape[1])
    for column, row in zip(a.float().T.contiguous(), b.float(), strict=True):
        total.addr_(column, row)
    return total.to(a.dtype)


def linear(
    x: Tensor, w: Tensor, bias: Tensor, *, splits: int = 1, late_bias: bool = False, fault: str = ""
) -> Tensor:
    total, bias = accumulate(x, w.T, 64, splits, fault), bias.float()
    if late_bias:
        total = rounded(total, x.dtype)
    if fault == "bias_added_by_each_split":
        bias = bias * splits
    elif fault == "bias_missing_in_last_columns":
        bias = F.pad(bias[:64], (0, len(bias) - 64))
    elif fault == "bias_without_block_offset":
        bias = bias[torch.arange(len(bias)) % 64]
    return store(total + bias, x.dtype, fault)


def implicit_gemm(
    x: Tensor, w: Tensor, bias: Tensor, *, splits: int = 1, late_bias: bool = False, fault: str = ""
) -> Tensor:
    """A 3 by 3 convolution with a padding of 1."""
    image = F.pad(x, (1, 1, 1, 1), "replicate" if fault == "border_clamped" else "constant")
    if fault == "right_border_reads_next_row":
        image[..., 1:-2, -1] = x[..., 1:, 0]
    if fault == "filter_flipped":
        w = w.flip(-1, -2)
    total = accumulate(w.flatten(1), F.unfold(image, 3), 16, splits, fault)
    total = rounded(total, x.dtype) if late_bias else total
    return store(total + bias.float()[:, None], x.dtype, fault).unflatten(-1, x.shape[-2:])


def _winograd_transforms(size: int) -> list[Tensor]:
    """Toom-Cook's matrices for `size` outputs of a 3-tap filter."""
    points = [0, 1, -1, 2, -2][: size + 1]

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Scaled so that the data's transform has small integers, and the filter's the fractions.
    scale = np.array([np.prod([p - q for q in points if q != p]) for p in points] + [1])[:, None]
    data = np.round(np.linalg.inv(evaluation(size + 2)).T * scale)
    return [torch.tensor(m).float() for m in (data, evaluation(3) / scale, evaluation(size).T)]


def winograd(x: Tensor, w: Tensor, bias: Tensor, *, size: int) -> Tensor:
    to_data, to_filter, to_output = _winograd_transforms(size)
    patches = F.pad(x.float(), (1, 1, 1, 1)).unfold(2, size + 2, size).unfold(3, size + 2, size)
    data, filters = to_data @ patches @ to_data.T, to_filter @ w.float() @ to_filter.T
    tiles = to_output @ torch.einsum("nchwij,kcij->nkhwij", data, filters) @ to_output.T
    out = tiles.transpose(3, 4).flatten(4, 5).flatten(2, 3)
    return (out + bias.float()[:, None, None]).to(x.dtype)


def problems() -> Iterator[Problem]:
    tiled, split = sound("tiled", gemm), sound("split_k_4_in_dtype", gemm, splits=4)
    kernels = [
        tiled,
        split,
        sound("split_k_16_float32", split_k_float32),
        sound("split_k_2_atomic", split_k_atomic, HALF, splits=2),
        sound("one_k_at_a_time", one_k_at_a_time),
        sound("torch", torch.matmul),
        tiled.bug("last_tile_dropped", "dropped_tile"),
        tiled.bug("one_block_skips_a_tile", "dropped_tile"),
        tiled.bug("stale_pipeline_stage"),
        tiled.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        tiled.bug("truncated_store", "truncation", dtypes=HALF),
        tiled.bug("tf32", "tf32", dtypes=F32),
        tiled.bug("tf32_truncated", "tf32", "truncation", dtypes=F32),
        tiled.bug("hf32", "hf32", dtypes=F32),
        tiled.bug("inputs_in_bfloat16", dtypes=(torch.float16, torch.float32)),
        split.bug("one_split_lost", "dropped_tile"),
        tiled.then("column_major_output", lambda c: c.T.contiguous(), "transposed_layout"),
    ]
    yield Problem("matmul", "matmul", [normal(64, 4096), normal(4096, 64)], torch.matmul, kernels)

    tiled = sound("tiled", gemm, tile=64)
    kernels = [
        tiled,
        sound("split_k_8_in_dtype", gemm, splits=8),
        sound("torch", torch.matmul),
        tiled.bug("last_tile_dropped", "dropped_tile"),
        tiled.bug("last_k_dropped", "dropped_tile"),
        tiled.bug("tail_not_masked"),
        tiled.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        tiled.then("last_row_not_stored", overwritten(-1), "zeros"),
    ]
    draws = [normal(33, 4100), normal(4100, 72)]
    yield Problem("matmul_ragged", "matmul", draws, torch.matmul, kernels)

    fused, split = sound("fused_bias", linear), sound("split_k_2_in_dtype", linear, splits=2)
    kernels = [
        fused,
        split,
        sound("bias_after_cast", linear, HALF, late_bias=True),
        sound("torch", F.linear),
        split.bug("bias_added_by_each_split"),
        fused.bug("bias_missing_in_last_columns"),
        fused.bug("bias_without_block_offset"),
        fused.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("tf32", "tf32", dtypes=F32),
    ]
    draws = [normal(24, 4096), normal(80, 4096), normal(80)]
    yield Problem("linear", "linear", draws, F.linear, kernels)

    direct, conv2d = sound("implicit_gemm", implicit_gemm), partial(F.conv2d, padding=1)
    kernels = [
        direct,
        sound("split_k_3_late_bias", implicit_gemm, splits=3, late_bias=True),
        sound("winograd_2", winograd, size=2),
        sound("winograd_4", winograd, size=4),
        direct.bug("border_clamped"),
        direct.bug("right_border_reads_next_row"),
        direct.bug("filter_flipped"),
        direct.bug("last_tile_dropped", "dropped_tile"),
        direct.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        direct.bug("tf32", "tf32", dtypes=F32),
        direct.bug("hf32", "hf32", dtypes=F32),
        direct.then(
            "channels_last_output",
            lambda y: y.permute(0, 2, 3, 1).reshape(y.shape),
            "transposed_layout",
        ),
    ]
    draws = [normal(1, 128, 16, 16), normal(24, 128, 3, 3), normal(24)]
    yield Problem("conv2d", "conv2d", draws, conv2d, kernels, {"padding": 1})
