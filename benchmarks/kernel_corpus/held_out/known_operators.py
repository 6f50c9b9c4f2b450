"""Operators of the open part, with other algorithms, shapes and bugs."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.attention import plain
from kernel_corpus.norms import layer_norm, torch_layer_norm, unfused_layer_norm
from kernel_corpus.pointwise import rope_table
from kernel_corpus.problem import F16, F32, HALF, Problem, gradient_of, normal, sound
from kernel_corpus.steps import (
    LOG2E,
    lane_sum,
    operand,
    overwritten,
    padded,
    rounded,
    store,
    tiled,
    total_in,
)


def gemv(a: Tensor, b: Tensor, *, cuts: tuple[int, ...] = (), fault: str = "") -> Tensor:
    """A warp for each output. Stream-K `cuts` K unevenly, and stores each part in the dtype."""
    dtype, a, b = a.dtype, operand(a, fault), operand(b, fault)
    terms = a[:, None, :] * b.T
    if fault == "lanes_in_dtype":
        return total_in(dtype, tiled(terms, 128).unbind(-2)).sum(-1).to(dtype)
    if fault == "last_vector_dropped":
        terms = terms[..., :-8]
    if not cuts:
        return store(lane_sum(terms, 128)[..., 0], dtype, fault)
    overlap = 16 if fault == "parts_overlap" else 0
    bounds = zip((0, *cuts), (*cuts, terms.shape[-1]), strict=True)
    parts = (terms[..., start : end + overlap].sum(-1) for start, end in bounds)
    return sum(rounded(part, dtype) for part in parts).to(dtype)


def lazy_flash(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    *,
    scale: float,
    slack: float = 0.0,
    sum_cast_p: bool = False,
    cast_scores: bool = False,
    fault: str = "",
) -> Tensor:
    """Causal without a mask. It rescales only when a maximum grows by more than `slack`."""
    dtype = q.dtype
    q, k, v = (operand(x, fault) for x in (q, k, v))
    if mask is None:
        reach = {"sees_next_key": 1, "bottom_right": k.shape[-2] - q.shape[-2]}.get(fault, 0)
        mask = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril(reach)
    elif fault == "length_off_by_one":
        mask = mask | mask.roll(1, -1)
    elif fault == "mask_of_first_sample":
        mask = mask[:1]
    scores = rounded(q @ k.mT, dtype) if cast_scores else q @ k.mT
    hidden = 0.0 if fault == "scores_multiplied_by_mask" else -math.inf
    scores = (scores * (scale * LOG2E)).masked_fill(~mask, hidden)
    if fault == "one_head_skips_a_tile":
        scores[-1, -1, :, 320:352] = -math.inf
    peak = scores[..., :32].amax(-1, keepdim=True)
    total, out = torch.zeros_like(peak), torch.zeros_like(q)
    for part, values in zip(scores.split(32, -1), v.split(32, -2), strict=True):
        top = part.amax(-1, keepdim=True)
        new_peak = torch.where(top > peak + slack, top, peak)
        p, rescale = torch.exp2(part - new_peak), torch.exp2(peak - new_peak)
        cast = rounded(p, torch.float8_e4m3fn if fault == "p_in_float8" else dtype)
        total = total if fault == "denominator_not_rescaled" else total * rescale
        total = total + (cast if sum_cast_p else p).sum(-1, keepdim=True)
        out, peak = out * rescale + operand(cast, fault) @ values, new_peak
        out = rounded(out, dtype) if fault == "output_total_in_dtype" else out
    if fault == "sink_left_on":
        total = total + torch.exp2(-peak)
    return (out * total.reciprocal()).to(dtype)


def masked_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    return scores.masked_fill(~mask, -math.inf).softmax(-1) @ v


def eager_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Causal, with Hugging Face's additive mask and float32 softmax."""
    bias = torch.full((q.shape[-2], k.shape[-2]), torch.finfo(q.dtype).min, dtype=q.dtype).triu(1)
    wide = torch.promote_types(q.dtype, torch.float32)
    return (q @ k.mT * 0.1 + bias).softmax(-1, dtype=wide).to(q.dtype) @ v


def grouped_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *, cast: bool, fault: str = ""
) -> tuple[Tensor, ...]:
    """For one head of keys. With `cast`, each query head stores its dk and dv in the dtype."""
    dtype, keys, scale = q.dtype, k.shape[-2], q.shape[-1] ** -0.5
    grad, q, k, v = grad.float(), q.float(), k.float(), v.float()
    if fault == "padding_not_masked":
        k, v = padded(k.mT, 128).mT, padded(v.mT, 128).mT
    narrow = partial(rounded, dtype=dtype if cast else torch.float32)
    scores = q @ k.mT * scale
    p = torch.exp(scores - scores.logsumexp(-1, keepdim=True))
    delta = (grad * narrow(narrow(p) @ v)).sum(-1, keepdim=True)
    ds = narrow(p * (grad @ v.mT - delta) * scale)
    rows = slice(0, 64 if fault == "last_query_tile_dropped" else None)
    dk, dv = (narrow(a[..., rows, :keys].mT @ b[..., rows, :]) for a, b in [(ds, q), (p, grad)])
    over_heads = torch.mean if fault == "group_averaged" else torch.sum
    return (ds @ k).to(dtype), *(over_heads(g, 1, keepdim=True).to(dtype) for g in (dk, dv))


def rotate_neighbours(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Of the first 64 features."""
    a, b = x[..., 0:64:2], x[..., 1:64:2]
    turned = torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)
    return torch.cat([turned, x[..., 64:]], -1)


def complex_rope(x: Tensor, cos: Tensor, sin: Tensor, *, fault: str = "") -> Tensor:
    turn = torch.complex(cos.float(), -sin.float() if fault == "turned_back" else sin.float())
    if fault == "halves_paired":
        turned = torch.complex(*x[..., :64].float().chunk(2, -1)) * turn
        turned = torch.cat([turned.real, turned.imag], -1)
    else:
        pairs = torch.view_as_complex(x[..., :64].float().unflatten(-1, (-1, 2)))
        turned = torch.view_as_real(pairs * turn).flatten(-2)
    return store(torch.cat([turned, x[..., 64:].float()], -1), x.dtype, fault)


def problems() -> Iterator[Problem]:
    warp, stream = sound("warp", gemv), sound("stream_k", gemv, cuts=(512, 4800, 5120, 9984))
    kernels = [
        warp,
        stream,
        sound("torch", torch.matmul),
        warp.bug("lanes_in_dtype", "half_precision_accumulation", dtypes=HALF),
        warp.bug("last_vector_dropped", "dropped_tile"),
        warp.bug("truncated_store", "truncation", dtypes=HALF),
        warp.bug("tf32", "tf32", dtypes=F32),
        stream.bug("parts_overlap"),
    ]
    draws = [normal(2, 11008), normal(11008, 96)]
    yield Problem("matmul_decode", "matmul", draws, torch.matmul, kernels)

    eager = sound("always_rescaled", lazy_flash, scale=128**-0.5)
    kernels = [
        eager,
        sound("lazily_rescaled", lazy_flash, scale=128**-0.5, slack=8, sum_cast_p=True),
        sound("unfused", masked_attention),
        sound("torch", F.scaled_dot_product_attention),
        eager.bug("length_off_by_one", "shifted_mask"),
        eager.bug("mask_of_first_sample"),
        eager.bug("scores_multiplied_by_mask"),
        eager.bug("one_head_skips_a_tile", "dropped_tile"),
        eager.bug("p_in_float8"),
        eager.bug("output_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        eager.bug("hf32", "hf32", dtypes=F32),
    ]
    mask = torch.arange(1100) < torch.tensor([1085, 700]).view(2, 1, 1, 1)
    draws = [normal(2, 2, 24, 128), *[normal(2, 2, 1100, 128)] * 2, lambda *_: mask.clone()]
    yield Problem("sdpa_padded_batch", "sdpa", draws, masked_attention, kernels)

    eager = sound("always_rescaled", lazy_flash, scale=0.1)
    kernels = [
        eager,
        sound("scores_in_dtype", lazy_flash, scale=0.1, slack=8, cast_scores=True),
        sound("hugging_face", eager_attention),
        eager.bug("sees_next_key", "shifted_mask"),
        eager.bug("bottom_right", "bottom_right_mask"),
        eager.bug("denominator_not_rescaled", "missing_rescale"),
        eager.bug("sink_left_on"),
        eager.changed("default_scale", "attribute", scale=80**-0.5),
        eager.then("features_past_64_not_stored", overwritten((..., slice(64, None))), "zeros"),
    ]
    draws = [normal(1, 1, 600, 80), normal(1, 1, 777, 80), normal(1, 1, 777, 80)]
    attrs = {"is_causal": True, "scale": 0.1}
    yield Problem("sdpa_causal_scaled", "sdpa", draws, eager_attention, kernels, attrs)

    fused = sound("partials_in_dtype", grouped_backward, cast=True)
    kernels = [
        fused,
        sound("float32", grouped_backward, cast=False),
        sound("unfused", gradient_of(plain)),
        fused.bug("padding_not_masked", "padded_tile"),
        fused.bug("last_query_tile_dropped", "dropped_tile"),
        fused.bug("group_averaged", "constant_factor"),
    ]
    draws, attrs = [normal(1, 4, 70, 64)] * 2 + [normal(1, 1, 600, 64)] * 2, {"enable_gqa": True}
    yield Problem("sdpa_backward_gqa", "sdpa_backward", draws, gradient_of(plain), kernels, attrs)

    folded = sound("folded_mean", layer_norm, folded=True)
    kernels = [
        folded,
        sound("welford", layer_norm, add=None),
        sound("unfused", unfused_layer_norm),
        folded.changed("eps_1e-12", "epsilon", "attribute", eps=1e-12),
        folded.bug("eps_outside_root", "epsilon"),
        folded.bug("unbiased_variance", "attribute"),
        folded.bug("one_newton_step"),
    ]
    draws = [normal(48, 768, std=0.03), normal(768, mean=1, std=0.1), normal(768, std=0.1)]
    yield Problem("layer_norm_embeddings", "layer_norm", draws, torch_layer_norm, kernels)

    fused = sound("complex", complex_rope)
    kernels = [
        fused,
        sound("unfused", rotate_neighbours),
        fused.bug("halves_paired", "attribute"),
        fused.bug("turned_back"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.then("through_bfloat16", lambda y: y.bfloat16().to(y.dtype), dtypes=F16 + F32),
    ]
    draws = [normal(1, 2, 200, 128), rope_table(torch.cos, 200, 32), rope_table(torch.sin, 200, 32)]
    attrs = {"interleaved": True, "rotary_embedding_dim": 64}
    yield Problem("rotary_partial", "rotary_embedding", draws, rotate_neighbours, kernels, attrs)
