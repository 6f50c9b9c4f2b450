"""Norms, losses and activations that the open part lacks."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.norms import moments, reciprocal_root
from kernel_corpus.problem import BF16, F16, F32, HALF, Problem, gradient_of, normal, sound
from kernel_corpus.softmax import log_softmax, peak_and_total
from kernel_corpus.steps import (
    LOG2E,
    Sum,
    lane_sum,
    pairwise_sum,
    rounded,
    sequential_sum,
    store,
    tile_sum_in,
    without_last_tile,
)


def group_norm(
    x: Tensor, w: Tensor, b: Tensor, *, add: Sum | None, eps: float = 1e-5, fault: str = ""
) -> Tensor:
    """Of four groups. It folds the statistics into a scale and a shift for each channel."""
    groups = 8 if fault == "twice_the_groups" else 4
    mean, variance = moments(x.reshape(len(x) * groups, -1), add, fault)
    mean, rstd = (
        statistic.view(len(x), groups).repeat_interleave(len(w) // groups, 1)
        for statistic in (mean, reciprocal_root(variance, eps, fault))
    )
    if fault == "statistics_of_first_sample":
        mean, rstd = mean[:1], rstd[:1]
    scale = rstd * w.float()
    shift = b.float() - mean * scale
    return (x.float() * scale[..., None, None] + shift[..., None, None]).to(x.dtype)


def torch_group_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    wide = torch.promote_types(x.dtype, torch.float32)
    return F.group_norm(x.to(wide), 4, w.to(wide), b.to(wide)).to(x.dtype)


def batch_norm(
    x: Tensor, *vectors: Tensor, add: Sum | None, momentum: float = 0.1, fault: str = ""
) -> tuple[Tensor, ...]:
    """In training. `vectors` are the running mean and variance, the weight and the bias."""
    old_mean, old_variance, w, b = (vector.float()[:, None] for vector in vectors)
    rows = x.transpose(0, 1).flatten(1)
    mean, variance = moments(rows, add, fault)
    y = (x.float() - mean) * (w * reciprocal_root(variance, 1e-5, fault)) + b
    n = rows.shape[1]
    variance = variance if fault == "running_variance_biased" else variance * (n / (n - 1))
    running = old_mean.lerp(mean, momentum)[:, 0], old_variance.lerp(variance, momentum)[:, 0]
    return tuple(out.to(x.dtype) for out in (y, *running))


def unfused_batch_norm(x: Tensor, *vectors: Tensor) -> tuple[Tensor, ...]:
    old_mean, old_variance, w, b = vectors
    variance, mean = torch.var_mean(x, (0, 2), correction=0, keepdim=True)
    y = (x - mean) / torch.sqrt(variance + 1e-5) * w[:, None] + b[:, None]
    return y, 0.9 * old_mean + 0.1 * mean.flatten(), 0.9 * old_variance + 0.1 * x.var((0, 2))


def add_rms_norm(
    x: Tensor,
    residual: Tensor,
    w: Tensor,
    *,
    cast_sum: bool = False,
    eps: float = 1e-6,
    fault: str = "",
) -> tuple[Tensor, ...]:
    total = x.float() + residual.float()
    total = rounded(total, x.dtype) if cast_sum else total
    squares = total * total
    if fault == "last_warp_missing":
        squares = without_last_tile(squares, 32)
    n = 8192 if fault == "divided_by_block_size" else x.shape[-1]
    rstd = torch.rsqrt(lane_sum(squares, 256) / n + eps)
    y = rounded(total * rstd, x.dtype) if cast_sum else total * rstd
    kept = residual.float() if fault == "residual_not_updated" else total
    return store(y * w.float(), x.dtype, fault), rstd, store(kept, x.dtype, fault)


def unfused_add_rms_norm(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    total = x + residual
    wide = total.to(torch.promote_types(x.dtype, torch.float32))
    rstd = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return w * (wide * rstd).to(x.dtype), rstd, total


def logsumexp(x: Tensor, *, fault: str = "", **options: object) -> Tensor:
    peak, total = peak_and_total(x, fault=fault, **options)
    if fault == "left_in_base_2":
        return (peak * LOG2E + total.log2())[:, 0].to(x.dtype)
    return (peak + total.log())[:, 0].to(x.dtype)


def log_softmax_backward(grad: Tensor, x: Tensor, *, saved: bool, fault: str = "") -> Tensor:
    y, grad = log_softmax(x if saved else x.float()).float(), grad.float()
    terms = without_last_tile(grad, 512) if fault == "last_tile_dropped" else grad
    total = lane_sum(terms * y.exp() if fault == "sum_as_for_softmax" else terms)
    return store(grad - y.exp() * total, x.dtype, fault)


def kl_div(x: Tensor, target: Tensor, *, fault: str = "") -> Tensor:
    dtype, x, target = x.dtype, x.float(), target.float()
    terms = target.exp() * (target - x)
    terms = without_last_tile(terms, 1024) if fault == "last_tile_dropped" else terms
    total = lane_sum(terms).sum()
    return (total / (x.numel() if fault == "mean_of_elements" else len(x))).to(dtype)


def log_probabilities(dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    return torch.randn(4, 32000, generator=generator).log_softmax(-1).to(dtype)


def norm(x: Tensor, *, add: Sum = lane_sum, fault: str = "") -> Tensor:
    squares = x.float() ** 2
    if fault == "last_tile_dropped":
        squares = without_last_tile(squares, 64)
    total = tile_sum_in(x.dtype, squares, 8) if fault == "total_in_dtype" else add(squares)
    return store(total.sqrt()[:, 0], x.dtype, fault)


def silu(x: Tensor, *, by_tanh: bool = False, fault: str = "") -> Tensor:
    dtype, x = x.dtype, x.float()
    gate = 0.5 + 0.5 * torch.tanh(0.5 * x) if by_tanh else 1 / (1 + torch.exp2(-LOG2E * x))
    if fault == "beta_of_quick_gelu":
        gate = torch.sigmoid(1.702 * x)
    elif fault == "table_without_interpolation":
        gate = torch.sigmoid(torch.round(x * 32) / 32)
    return (x * gate).to(dtype)


def gelu_backward(grad: Tensor, x: Tensor, *, fault: str = "") -> Tensor:
    dtype, grad, x = x.dtype, grad.float(), x.float()
    if fault == "erf_form":
        return gradient_of(F.gelu)(grad, x)[0].to(dtype)
    root = math.sqrt(2 / math.pi)
    t = torch.tanh(root * (x + 0.044715 * x**3))
    slope = root * (1 + (1 if fault == "cube_not_differentiated" else 3) * 0.044715 * x * x)
    return store(grad * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * slope), dtype, fault)


def problems() -> Iterator[Problem]:
    two_pass = sound("two_pass", group_norm, add=pairwise_sum)
    variants = [
        two_pass,
        sound("welford", group_norm, add=None),
        sound("upcast", torch_group_norm),
    ]
    bugs = [
        two_pass.bug("twice_the_groups", "attribute"),
        two_pass.bug("statistics_of_first_sample"),
        two_pass.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        two_pass.changed("eps_1e-6", "epsilon", "attribute", dtypes=F32, eps=1e-6),
    ]
    draws, attrs = [normal(2, 32, 24, 24), normal(32), normal(32)], {"num_groups": 4}
    yield Problem("group_norm", "group_norm", draws, torch_group_norm, variants + bugs, attrs)
    bugs = [two_pass.bug("one_pass_variance", "one_pass_variance", dtypes=F16 + F32)]
    draws = [normal(2, 32, 24, 24, mean=200), *draws[1:]]
    name = "group_norm_large_mean"
    yield Problem(name, "group_norm", draws, torch_group_norm, variants + bugs, attrs)

    two_pass = sound("two_pass", batch_norm, add=lane_sum)
    kernels = [
        two_pass,
        sound("welford", batch_norm, add=None),
        sound("unfused", unfused_batch_norm),
        two_pass.changed("momentum_as_in_keras", "attribute", momentum=0.9),
        two_pass.bug("running_variance_biased", "attribute", dtypes=F16 + F32),
        two_pass.bug("last_tile_dropped", "dropped_tile"),
        two_pass.bug("padding_in_variance", "padded_tile", dtypes=F16 + F32),
        two_pass.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        two_pass.bug("one_row_reads_a_stale_rstd", dtypes=F32),
    ]
    draws = [normal(8, 64, 196), normal(64), normal(64, mean=1, std=0.1), normal(64), normal(64)]
    attrs = {"training": True}
    yield Problem("batch_norm", "batch_norm", draws, unfused_batch_norm, kernels, attrs)

    fused = sound("fused", add_rms_norm)
    kernels = [
        fused,
        sound("sum_in_dtype", add_rms_norm, cast_sum=True),
        sound("hugging_face", unfused_add_rms_norm),
        fused.bug("last_warp_missing", "dropped_tile"),
        fused.bug("divided_by_block_size", "padded_tile", "constant_factor"),
        fused.bug("residual_not_updated"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.changed("eps_1e-5", "epsilon", "attribute", eps=1e-5),
    ]
    draws = [normal(12, 5120), normal(12, 5120), normal(5120)]
    yield Problem("add_rms_norm", "add_rms_norm", draws, unfused_add_rms_norm, kernels)

    online, reference = sound("online", logsumexp, tile=1024), partial(torch.logsumexp, dim=-1)
    kernels = [
        online,
        sound("sequential", logsumexp, add=sequential_sum),
        sound("unfused", reference),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        online.bug("left_in_base_2", "constant_factor"),
    ]
    yield Problem("logsumexp", "logsumexp", [normal(48, 8300)], reference, kernels, {"axis": -1})

    saved = sound("from_saved_output", log_softmax_backward, saved=True)
    op, reference = "log_softmax_backward", gradient_of(partial(torch.log_softmax, dim=-1))
    kernels = [
        saved,
        sound("recomputed", log_softmax_backward, saved=False),
        saved.bug("last_tile_dropped", "dropped_tile"),
        saved.bug("sum_as_for_softmax"),
        saved.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem(op, op, [normal(12, 4096)] * 2, reference, kernels)

    fused, attrs = sound("fused", kl_div), {"reduction": "batchmean", "log_target": True}
    kernels = [
        fused,
        sound("unfused", F.kl_div, BF16 + F32, **attrs),
        fused.bug("mean_of_elements", "attribute", "constant_factor"),
        fused.bug("last_tile_dropped", "dropped_tile", dtypes=F16 + F32),
    ]
    draws = [log_probabilities] * 2
    yield Problem("kl_div", "kl_div", draws, partial(F.kl_div, **attrs), kernels, attrs)

    lanes, reference = sound("lanes", norm), partial(torch.linalg.vector_norm, dim=-1)
    kernels = [
        lanes,
        sound("sequential", norm, add=sequential_sum),
        sound("unfused", lambda x: x.pow(2).sum(-1).sqrt()),
        lanes.bug("last_tile_dropped", "dropped_tile"),
        lanes.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
    ]
    draws = [normal(96, 4096)]
    yield Problem("vector_norm", "vector_norm", draws, reference, kernels, {"axis": -1})

    exp2 = sound("exp2", silu)
    kernels = [
        exp2,
        sound("tanh", silu, by_tanh=True),
        sound("unfused", lambda x: x * torch.sigmoid(x)),
        exp2.bug("beta_of_quick_gelu", "attribute"),
        exp2.bug("table_without_interpolation"),
    ]
    yield Problem("silu", "silu", [normal(3, 11008)], F.silu, kernels)

    fused, attrs = sound("fused", gelu_backward), {"approximate": "tanh"}
    reference = gradient_of(partial(F.gelu, **attrs))
    kernels = [
        fused,
        sound("torch", reference),
        fused.bug("erf_form", "attribute"),
        fused.bug("cube_not_differentiated"),
    ]
    draws = [normal(8, 3072)] * 2
    yield Problem("gelu_backward", "gelu_backward", draws, reference, kernels, attrs)
