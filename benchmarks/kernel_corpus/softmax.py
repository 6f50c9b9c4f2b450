"""Softmax, its logarithm, cross-entropy and their gradients."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import BF16, F16, F32, HALF, Problem, gradient_of, normal, sound, targets
from kernel_corpus.steps import (
    LOG2E,
    Sum,
    lane_sum,
    padded,
    pairwise_sum,
    rounded,
    sequential_sum,
    store,
    tile_sum_in,
    without_last_tile,
)


def peak_and_total(
    x: Tensor, tile: int | None = None, add: Sum = lane_sum, fault: str = ""
) -> tuple[Tensor, Tensor]:
    """Each row's maximum and its sum of exp(x - maximum); online if there is a `tile`."""
    dtype, x = x.dtype, x.float()
    if fault == "padded_with_zeros":
        x = padded(x, tile or 1024)
    elif fault == "last_tile_dropped":
        x = without_last_tile(x, tile or 1024)
    peak, total = torch.full((len(x), 1), -math.inf), torch.zeros(len(x), 1)
    for part in x.split(tile or x.shape[-1], -1):
        new_peak = torch.maximum(peak, part.amax(-1, keepdim=True))
        rescale, terms = torch.exp(peak - new_peak), torch.exp(part - new_peak)
        if fault == "total_not_rescaled":
            rescale[:] = 1
        part_sum = tile_sum_in(dtype, terms) if fault == "total_in_dtype" else add(terms)
        peak, total = new_peak, total * rescale + part_sum
    return peak, total


def softmax(x: Tensor, *, form: str = "divide", fault: str = "", **options: object) -> Tensor:
    peak, total = peak_and_total(x, fault=fault, **options)
    if fault == "epsilon_in_denominator":
        total = total + 1e-2
    elif fault == "one_row_reads_a_stale_total":
        peak[5], total[5] = peak[4], total[4]
    if form == "exp2":
        log2e = 1.44 if fault == "short_log2e" else LOG2E
        y = torch.exp2(x.float() * log2e - peak * log2e) * total.reciprocal()
    elif form == "lse":
        y = torch.exp(x.float() - (peak + total.log()))
    else:
        y = torch.exp(x.float() - peak) / total
    return store(y, x.dtype, fault)


def unfused_softmax(x: Tensor) -> Tensor:
    terms = (x - x.amax(-1, keepdim=True)).exp()
    return terms / terms.sum(-1, keepdim=True)


def log_softmax(x: Tensor, *, lse: bool = False, fault: str = "", **options: object) -> Tensor:
    peak, total = peak_and_total(x, fault=fault, **options)
    if fault == "log_of_clamped_softmax":
        return (torch.exp(x.float() - peak) / total + 1e-7).log().to(x.dtype)
    y = x.float() - (peak + total.log()) if lse else x.float() - peak - total.log()
    return store(y, x.dtype, fault)


def unfused_log_softmax(x: Tensor) -> Tensor:
    shifted = x - x.amax(-1, keepdim=True)
    return shifted - shifted.exp().sum(-1, keepdim=True).log()


def softmax_backward(
    grad: Tensor, x: Tensor, *, saved: bool, add: Sum = lane_sum, fault: str = ""
) -> Tensor:
    y, grad = softmax(x if saved else x.float()).float(), grad.float()
    terms = without_last_tile(y * grad, 256) if fault == "last_tile_dropped" else y * grad
    dot = add(terms)
    if fault == "dot_missing":
        dot = torch.zeros_like(dot)
    elif fault == "dot_is_mean_of_grad":
        dot = grad.mean(-1, keepdim=True)
    return store(y * (grad - dot) if saved else y * grad - y * dot, x.dtype, fault)


def cross_entropy(
    x: Tensor,
    target: Tensor,
    *,
    mean: bool = False,
    smoothing: float = 0.0,
    cast_rows: bool = False,
    fault: str = "",
    **options: object,
) -> Tensor:
    peak, total = peak_and_total(x, fault=fault, **options)
    lse, kept, logits = (peak + total.log())[:, 0], target != -100, x.float()
    if fault == "one_target_from_next_row":
        row, following = kept.nonzero()[3:5, 0]
        target = target.index_fill(0, row, target[following])
    picked = logits.gather(1, target.clamp(min=0)[:, None])[:, 0]
    if fault == "smoothing_term_missing":
        loss = (1 - smoothing) * (lse - picked)
    else:
        loss = lse - (1 - smoothing) * picked - smoothing * logits.mean(-1)
    if fault == "z_loss_left_on":
        loss = loss + 1e-4 * lse**2
    loss = loss if fault == "ignored_rows_not_cleared" else loss * kept
    loss = rounded(loss, x.dtype) if cast_rows else loss
    if mean:
        loss = loss.sum() / (len(kept) if fault == "ignored_rows_counted" else kept.sum())
    return loss.to(x.dtype)


def cross_entropy_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    *,
    smoothing: float = 0.0,
    in_place: bool = False,
    fault: str = "",
) -> Tensor:
    """Of the mean. `in_place` stores the gradient in the forward pass and scales it later."""
    kept = (target != -100)[:, None]
    dx = softmax(x.float(), tile=4096, form="lse", fault=fault)
    dx -= 0 if fault == "smoothing_term_missing" else smoothing / x.shape[1]
    dx[torch.arange(len(x)), target.clamp(min=0)] -= 1 - smoothing
    dx = dx if fault == "ignored_rows_not_cleared" else dx * kept
    dx = dx / (len(x) if fault == "ignored_rows_counted" else kept.sum())
    dx = rounded(dx, x.dtype) if in_place else dx
    return (dx if fault == "upstream_gradient_ignored" else dx * grad.float()).to(x.dtype)


def problems() -> Iterator[Problem]:
    rowwise, online = sound("lanes", softmax), sound("online", softmax, tile=512)
    exp2 = sound("exp2_reciprocal", softmax, form="exp2", add=pairwise_sum)
    reference = partial(torch.softmax, dim=-1)
    kernels = [
        rowwise,
        online,
        exp2,
        sound("sequential_lse", softmax, form="lse", add=sequential_sum),
        sound("unfused", unfused_softmax),
        sound("torch", reference),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        rowwise.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        rowwise.bug("truncated_store", "truncation", dtypes=HALF),
        rowwise.bug("one_row_reads_a_stale_total", "constant_factor"),
        rowwise.bug("epsilon_in_denominator", "epsilon", dtypes=F16 + F32),
        exp2.bug("short_log2e"),
    ]
    yield Problem("softmax", "softmax", [normal(16, 4136)], reference, kernels)

    saved = sound("from_saved_output", softmax_backward, saved=True)
    again = sound("recomputed", softmax_backward, saved=False, add=sequential_sum)
    kernels = [
        saved,
        again,
        sound("torch", gradient_of(reference)),
        saved.bug("dot_missing"),
        saved.bug("dot_is_mean_of_grad"),
        saved.bug("last_tile_dropped", "dropped_tile"),
        again.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    draws = [normal(16, 2048)] * 2
    yield Problem("softmax_backward", "softmax_backward", draws, gradient_of(reference), kernels)

    rowwise, online = sound("lanes", log_softmax), sound("online", log_softmax, lse=True, tile=2048)
    kernels = [
        rowwise,
        online,
        sound("unfused", unfused_log_softmax),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        rowwise.bug("total_in_dtype", "half_precision_accumulation", dtypes=BF16),
        rowwise.bug("log_of_clamped_softmax", "epsilon"),
    ]
    reference = partial(torch.log_softmax, dim=-1)
    yield Problem("log_softmax", "log_softmax", [normal(4, 32000)], reference, kernels)

    online = sound("online", cross_entropy, tile=4096)
    kernels = [
        online,
        sound("sequential", cross_entropy, add=sequential_sum),
        sound("upcast", lambda x, t: F.cross_entropy(x.float(), t, reduction="none").to(x.dtype)),
        sound("unfused", lambda x, t: F.nll_loss(unfused_log_softmax(x), t, reduction="none")),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        online.bug("ignored_rows_not_cleared", "attribute"),
        online.bug("one_target_from_next_row"),
        online.bug("z_loss_left_on", dtypes=F16 + F32),
    ]
    draws, attrs = [normal(24, 32000), targets(24, 32000, ignored=2)], {"reduction": "none"}
    reference = partial(F.cross_entropy, **attrs)
    yield Problem("cross_entropy_rows", "cross_entropy", draws, reference, kernels, attrs)

    online = sound("online", cross_entropy, tile=4096, mean=True, smoothing=0.1)
    kernels = [
        online,
        sound("rows_in_dtype", cross_entropy, mean=True, smoothing=0.1, cast_rows=True),
        online.bug("ignored_rows_counted", "attribute", "constant_factor"),
        online.bug("smoothing_term_missing"),
        online.bug("last_tile_dropped", "dropped_tile"),
    ]
    attrs = {"label_smoothing": 0.1}
    reference = partial(smoothed_loss, smoothing=0.1)
    yield Problem("cross_entropy_smoothed", "cross_entropy", draws, reference, kernels, attrs)

    fused = sound("fused", cross_entropy_backward, smoothing=0.1)
    kernels = [
        fused,
        sound("stored_then_scaled", cross_entropy_backward, BF16, smoothing=0.1, in_place=True),
        fused.bug("ignored_rows_counted", "attribute", "constant_factor"),
        fused.bug("ignored_rows_not_cleared", "attribute"),
        fused.bug("upstream_gradient_ignored", "constant_factor"),
        fused.bug("smoothing_term_missing"),
        fused.bug("padded_with_zeros", "padded_tile"),
        fused.changed("smoothing_ignored", "attribute", smoothing=0.0),
    ]
    # The upstream gradient is a loss scale, which keeps float16 gradients from underflowing.
    draws = [normal(mean=1024, std=64), normal(8, 32000), targets(8, 32000, ignored=1)]
    op = "cross_entropy_backward"
    yield Problem(op, op, draws, gradient_of(reference), kernels, attrs)


def smoothed_loss(x: Tensor, target: Tensor, *, smoothing: float) -> Tensor:
    # torch's own sums the log-probabilities in the dtype, which overflows float16.
    log_p = x.log_softmax(-1)
    spread = -log_p.mean(-1)[target != -100].mean()
    return (1 - smoothing) * F.nll_loss(log_p, target) + smoothing * spread
