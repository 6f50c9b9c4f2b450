"""Flash attention, split-KV decoding and the backward pass."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import F32, HALF, Problem, gradient_of, normal, sound
from kernel_corpus.steps import LOG2E, operand, overwritten, padded, rounded, store


def plain(q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if causal:
        hidden = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
        scores = scores.masked_fill(hidden, -math.inf)
    return scores.softmax(-1) @ v


def _visible(queries: int, keys: int, causal: bool, tile: int, fault: str) -> Tensor:
    row, column = torch.arange(queries)[:, None], torch.arange(keys)
    if not causal:
        return torch.ones(queries, keys, dtype=torch.bool)
    match fault:
        case "sees_next_key":
            return column <= row + 1
        case "diagonal_hidden":
            return column < row
        case "bottom_right":
            return column <= row + keys - queries
        case "last_diagonal_tile_not_masked":
            return (column <= row) | (row >= queries - tile)
        case "window_left_on":
            return (column <= row) & (column > row - (keys - tile))
    return column <= row


def online(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    tile: int = 64,
    exp2: bool = True,
    cast_p: bool = True,
    prescale: bool = False,
    reverse: bool = False,
    fault: str = "",
) -> tuple[Tensor, Tensor]:
    """The float32 output and log-sum-exp of one pass over the keys."""
    dtype, group = q.dtype, q.shape[1] // k.shape[1]
    heads = torch.arange(q.shape[1])
    heads = heads % k.shape[1] if fault == "kv_head_by_remainder" else heads // group
    q, k, v = (operand(x, fault) for x in (q, k[:, heads], v[:, heads]))
    factor = (scale or q.shape[-1] ** -0.5) * (LOG2E if exp2 and fault != "no_log2e" else 1)
    if prescale:
        q, factor = rounded(q * factor, dtype), 1.0
    if fault == "padding_not_masked":
        k, v = padded(k.mT, tile).mT, padded(v.mT, tile).mT
    elif fault == "last_key_dropped":
        k, v = k[..., :-1, :], v[..., :-1, :]
    visible = _visible(q.shape[-2], k.shape[-2], causal, tile, fault)
    starts = list(range(0, k.shape[-2], tile))[: -1 if fault == "last_tile_dropped" else None]
    exp = torch.exp2 if exp2 else torch.exp
    peak = torch.full((*q.shape[:-1], 1), -1e30)
    total, out = torch.zeros_like(peak), torch.zeros_like(q)
    for start in reversed(starts) if reverse else starts:
        keys = slice(start, start + tile)
        scores = (q @ k[..., keys, :].mT * factor).masked_fill(~visible[:, keys], -math.inf)
        if fault == "soft_cap_left_on":
            scores = 50 * LOG2E * torch.tanh(scores / (50 * LOG2E))
        new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
        p, rescale = exp(scores - new_peak), exp(peak - new_peak)
        if fault == "nothing_rescaled":
            rescale = torch.ones_like(rescale)
        total = total * rescale + p.sum(-1, keepdim=True)
        if fault == "output_not_rescaled":
            rescale = torch.ones_like(rescale)
        elif fault == "one_query_tile_not_rescaled":
            rescale[:, -1, -32:] = 1
        if fault == "p_truncated":
            p = store(p, dtype, "truncated_store")
        out = out * rescale + operand(p.to(dtype) if cast_p else p, fault) @ v[..., keys, :]
        if fault == "output_total_in_dtype":
            out = rounded(out, dtype)
        elif fault == "denominator_in_dtype":
            total = rounded(total, dtype)
        peak = new_peak
    return out / total, peak / (LOG2E if exp2 else 1) + total.log()


def flash(q: Tensor, k: Tensor, v: Tensor, *, fault: str = "", **options: object) -> Tensor:
    return store(online(q, k, v, fault=fault, **options)[0], q.dtype, fault)


def split_kv(
    q: Tensor, k: Tensor, v: Tensor, *, splits: int, cast_partials: bool = False, fault: str = ""
) -> Tensor:
    chunks = zip(k.chunk(splits, -2), v.chunk(splits, -2), strict=True)
    parts = [online(q, *chunk, fault=fault) for chunk in chunks]
    outs, lses = map(torch.stack, zip(*parts, strict=True))
    if fault == "last_split_dropped":
        outs, lses = outs[:-1], lses[:-1]
    elif fault == "splits_averaged":
        lses = torch.zeros_like(lses)
    elif fault == "lse_in_base_2":
        lses = lses * LOG2E
    outs = rounded(outs, q.dtype) if cast_partials else outs
    return (outs * lses.softmax(0)).sum(0).to(q.dtype)


def flash_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *, tile: int, cast: bool, fault: str = ""
) -> tuple[Tensor, ...]:
    """Causal. It recomputes P from the stored log-sum-exp, and delta from the stored output."""
    dtype, scale = q.dtype, q.shape[-1] ** -0.5
    out, lse = online(q, k, v, causal=True, cast_p=cast)
    grad, q, k, v = (operand(x, fault) for x in (grad, q, k, v))
    delta = (grad * (rounded(out, dtype) if cast else out)).sum(-1, keepdim=True)
    if fault == "delta_missing":
        delta = torch.zeros_like(delta)
    elif fault == "delta_of_first_head":
        delta = delta[:, :1]
    visible = _visible(q.shape[-2], k.shape[-2], True, tile, fault)
    dq, dk, dv = map(torch.zeros_like, (q, k, v))
    for start in range(0, k.shape[-2] - (tile if fault == "last_tile_dropped" else 0), tile):
        keys = slice(start, start + tile)
        p = torch.exp2(q @ k[..., keys, :].mT * (scale * LOG2E) - lse * LOG2E) * visible[:, keys]
        ds = p * (grad @ v[..., keys, :].mT - delta)
        p, ds = (operand(x.to(dtype) if cast else x, fault) for x in (p, ds))
        dv[..., keys, :], dk[..., keys, :] = p.mT @ grad, ds.mT @ q
        dq = ds @ k[..., keys, :] + (0 if fault == "dq_overwritten" else dq)
        if fault == "dq_total_in_dtype":
            dq = rounded(dq, dtype)
    dk = dk if fault == "dk_not_scaled" else dk * scale
    return (dq * scale).to(dtype), dk.to(dtype), dv.to(dtype)


def problems() -> Iterator[Problem]:
    fused = sound("flash", flash)
    kernels = [
        fused,
        sound("flash_exp_float32_p", flash, exp2=False, cast_p=False, tile=128),
        sound("flash_prescaled_q", flash, prescale=True, reverse=True),
        sound("unfused", plain),
        sound("torch", F.scaled_dot_product_attention),
        fused.bug("output_not_rescaled", "missing_rescale"),
        fused.bug("nothing_rescaled", "missing_rescale"),
        fused.bug("one_query_tile_not_rescaled", "missing_rescale"),
        fused.bug("padding_not_masked", "padded_tile"),
        fused.bug("last_tile_dropped", "dropped_tile"),
        fused.bug("last_key_dropped", "dropped_tile"),
        fused.bug("no_log2e", "attribute"),
        fused.bug("soft_cap_left_on"),
        fused.bug("denominator_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("tf32_truncated", "tf32", "truncation", dtypes=F32),
        fused.changed("scale_of_padded_head", "attribute", scale=128**-0.5),
        fused.then("all_zeros", torch.zeros_like, "zeros"),
        fused.then(
            "heads_inside_positions",
            lambda out: out.transpose(1, 2).reshape(out.shape),
            "transposed_layout",
        ),
    ]
    draws = [normal(1, 2, 64, 96), normal(1, 2, 2000, 96), normal(1, 2, 2000, 96)]
    yield Problem("sdpa", "sdpa", draws, plain, kernels)

    causal, reference = sound("flash", flash, causal=True), partial(plain, causal=True)
    kernels = [
        causal,
        sound("flash_reversed", flash, causal=True, reverse=True, tile=128),
        sound("unfused", reference),
        sound("torch", F.scaled_dot_product_attention, is_causal=True),
        causal.bug("sees_next_key", "shifted_mask"),
        causal.bug("diagonal_hidden", "shifted_mask", "nan_inf_mismatch"),
        causal.bug("last_diagonal_tile_not_masked"),
        causal.bug("window_left_on"),
        causal.bug("one_query_tile_not_rescaled", "missing_rescale"),
        causal.bug("truncated_store", "truncation", dtypes=HALF),
        causal.changed("not_causal", "attribute", causal=False),
        causal.then("last_row_not_stored", overwritten((0, 1, -1)), "zeros"),
    ]
    draws = [normal(1, 2, 512, 64)] * 3
    yield Problem("sdpa_causal", "sdpa", draws, reference, kernels, {"is_causal": True})

    kernels = [
        causal,
        sound("unfused", reference),
        causal.bug("bottom_right", "bottom_right_mask"),
        causal.bug("kv_head_by_remainder"),
        causal.bug("output_not_rescaled", "missing_rescale"),
    ]
    draws = [normal(1, 4, 100, 64), normal(1, 2, 512, 64), normal(1, 2, 512, 64)]
    attrs = {"is_causal": True, "enable_gqa": True}
    yield Problem("sdpa_gqa_causal", "sdpa", draws, reference, kernels, attrs)

    split, single = sound("split_kv_8", split_kv, splits=8), sound("flash", flash, tile=16)
    kernels = [
        split,
        single,
        sound("split_kv_4_in_dtype", split_kv, splits=4, cast_partials=True),
        sound("unfused", plain),
        split.bug("last_split_dropped", "dropped_tile"),
        split.bug("splits_averaged", "missing_rescale"),
        split.bug("lse_in_base_2"),
        single.bug("padding_not_masked", "padded_tile"),
        single.bug("output_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        single.bug("p_truncated", "truncation", dtypes=HALF),
    ]
    draws = [normal(1, 8, 1, 128), normal(1, 2, 1801, 128), normal(1, 2, 1801, 128)]
    yield Problem("sdpa_decode", "sdpa", draws, plain, kernels, {"enable_gqa": True})

    fused = sound("flash", flash_backward, tile=64, cast=True)
    narrow = sound("flash_float32_p", flash_backward, tile=16, cast=False)
    kernels = [
        fused,
        narrow,
        sound("unfused", gradient_of(reference)),
        fused.bug("delta_missing"),
        fused.bug("delta_of_first_head"),
        fused.bug("dk_not_scaled", "constant_factor"),
        fused.bug("dq_overwritten", "dropped_tile", "zeros"),
        fused.bug("sees_next_key", "shifted_mask"),
        narrow.bug("last_tile_dropped", "dropped_tile", "zeros"),
        narrow.bug("dq_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("tf32", "tf32", dtypes=F32),
    ]
    draws, backward = [normal(1, 2, 512, 32)] * 4, gradient_of(reference)
    yield Problem("sdpa_backward", "sdpa_backward", draws, backward, kernels, {"is_causal": True})
