"""Layer and RMS normalisation, and their gradients."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kernel_corpus.problem import F16, F32, HALF, Problem, gradient_of, normal, sound
from kernel_corpus.steps import (
    Sum,
    lane_sum,
    padded,
    pairwise_sum,
    rounded,
    sequential_sum,
    store,
    tile_sum_in,
    total_in,
    without_last_tile,
)


def welford(x: Tensor, lanes: int = 32) -> tuple[Tensor, Tensor]:
    """Each row's mean and sum of squared deviations. `lanes` is a power of two that divides it."""
    mean = squares = torch.zeros(())
    for count, part in enumerate(x.split(lanes, -1), 1):
        delta = part - mean
        mean = mean + delta / count
        squares = squares + delta * (part - mean)
    while mean.shape[-1] > 1:
        (left, right), (first, second) = mean.chunk(2, -1), squares.chunk(2, -1)
        mean, squares = left + (right - left) / 2, first + second + (right - left) ** 2 * count / 2
        count *= 2
    return mean, squares


def moments(x: Tensor, add: Sum | None, fault: str = "") -> tuple[Tensor, Tensor]:
    """Each row's mean and variance: in two passes that sum with `add`, or else by Welford."""
    dtype, n, x = x.dtype, x.shape[-1], x.float()
    if add is None:
        mean, squares = welford(x)
    else:
        add = partial(tile_sum_in, dtype) if fault == "total_in_dtype" else add
        x = without_last_tile(x, 256) if fault == "last_tile_dropped" else x
        mean = add(x) / n
        if fault == "one_pass_variance":
            return mean, add(x * x) / n - mean * mean
        squares = add(((padded(x, 1024) if fault == "padding_in_variance" else x) - mean) ** 2)
    if fault == "divided_by_padded_length":
        n += -n % 1024
    return mean, squares / (n - 1 if fault == "unbiased_variance" else n)


def reciprocal_root(variance: Tensor, eps: float, fault: str) -> Tensor:
    if fault == "eps_outside_root":
        return 1 / (variance.sqrt() + eps)
    root = torch.rsqrt(variance + eps)
    if fault == "one_newton_step":
        guess = (0x5F3759DF - ((variance + eps).view(torch.int32) >> 1)).view(torch.float32)
        root = guess * (1.5 - 0.5 * (variance + eps) * guess * guess)
    elif fault == "one_row_reads_a_stale_rstd":
        root[7] = root[6]
    return root


def layer_norm(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    *,
    add: Sum | None = lane_sum,
    folded: bool = False,
    eps: float = 1e-5,
    fault: str = "",
) -> Tensor:
    mean, variance = moments(x, add, fault)
    rstd = reciprocal_root(variance, eps, fault)
    mean = torch.zeros_like(mean) if fault == "mean_not_subtracted" else mean
    y = x.float() * rstd - mean * rstd if folded else (x.float() - mean) * rstd
    return store(y * w.float() + b.float(), x.dtype, fault)


def unfused_layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5) * w + b


def torch_layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, b)


def rms_norm(
    x: Tensor,
    w: Tensor,
    *,
    add: Sum = lane_sum,
    cast_first: bool = False,
    eps: float = 1e-6,
    fault: str = "",
) -> Tensor:
    """With `cast_first` it casts before the weight, as Hugging Face's Llama does."""
    squares = x.float() ** 2
    if fault == "last_tile_dropped":
        squares = without_last_tile(squares, 128)
    total = tile_sum_in(x.dtype, squares) if fault == "total_in_dtype" else add(squares)
    y = x.float() * reciprocal_root(total / x.shape[-1], eps, fault)
    if fault == "mean_subtracted":
        y = y - y.mean(-1, keepdim=True)
    y = rounded(y, x.dtype) if cast_first else y
    return store(y * (w.float() + (fault == "weight_plus_one")), x.dtype, fault)


def unfused_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w


def torch_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, w.shape, w, 1e-6)


def norm_backward(
    grad: Tensor,
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    add: Sum = lane_sum,
    partials: int = 0,
    fault: str = "",
) -> tuple[Tensor, ...]:
    """Of layer_norm, or without `b` of rms_norm. `partials` blocks of rows store in the dtype."""
    dtype, n = x.dtype, x.shape[-1]
    grad, x, w = grad.float(), x.float(), w.float()
    mean, variance = (0.0, add(x * x) / n) if b is None else moments(x, add, fault)
    rstd = torch.rsqrt(variance + (1e-6 if b is None else 1e-5))
    normed, scaled = (x - mean) * rstd, grad * w
    along = add(normed * (grad if fault == "weight_missing_in_dot" else scaled)) / n
    along = 0.0 if fault == "variance_term_missing" else along
    shift = 0.0 if b is None or fault == "mean_term_missing" else add(scaled) / n

    def over_rows(terms: Tensor) -> Tensor:
        if fault == "rows_total_in_dtype":
            return total_in(dtype, terms)
        if partials:
            return sum(rounded(part.sum(0), dtype) for part in terms.chunk(partials))
        return add((terms[:-1] if fault == "last_row_dropped" else terms).T)[:, 0]

    dw = over_rows(grad * (x if fault == "dw_from_raw_input" else normed))
    gradients = [(scaled - normed * along - shift) * rstd, dw]
    return tuple(g.to(dtype) for g in gradients + ([] if b is None else [over_rows(grad)]))


def problems() -> Iterator[Problem]:
    two_pass = sound("two_pass", layer_norm)
    variants = [
        two_pass,
        sound("welford", layer_norm, add=None),
        sound("folded_mean", layer_norm, add=pairwise_sum, folded=True),
        sound("sequential", layer_norm, add=sequential_sum),
        sound("unfused", unfused_layer_norm),
        sound("torch", torch_layer_norm),
    ]

    def layer(name: str, n: int, bugs: list, **data: float) -> Problem:
        draws = [normal(16, n, **data), normal(n), normal(n)]
        return Problem(name, "layer_norm", draws, torch_layer_norm, variants + bugs)

    bugs = [
        two_pass.bug("unbiased_variance", "attribute"),
        two_pass.bug("last_tile_dropped", "dropped_tile"),
        two_pass.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        two_pass.bug("mean_not_subtracted"),
        two_pass.bug("one_row_reads_a_stale_rstd"),
        two_pass.bug("truncated_store", "truncation", dtypes=HALF),
        two_pass.bug("eps_outside_root", "epsilon", dtypes=F32),
        two_pass.changed("eps_1e-3", "epsilon", "attribute", eps=1e-3),
    ]
    yield layer("layer_norm", 4096, bugs)
    bugs = [
        two_pass.bug("one_pass_variance", "one_pass_variance", dtypes=F16 + F32),
        two_pass.bug("padding_in_variance", "padded_tile"),
        two_pass.bug("divided_by_padded_length", "padded_tile"),
    ]
    yield layer("layer_norm_large_mean", 4000, bugs, mean=50)

    fused = sound("fused", rms_norm)
    llama = sound("cast_before_weight", rms_norm, add=pairwise_sum, cast_first=True)
    variants = [
        fused,
        llama,
        sound("sequential", rms_norm, add=sequential_sum),
        sound("unfused", unfused_rms_norm),
        sound("torch", torch_rms_norm),
    ]
    bugs = [
        fused.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        llama.bug("last_tile_dropped", "dropped_tile"),
        llama.bug("weight_plus_one"),
        fused.bug("mean_subtracted"),
        fused.bug("one_newton_step"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.changed("eps_1e-5", "epsilon", "attribute", dtypes=F32, eps=1e-5),
    ]
    draws, attrs = [normal(16, 4096), normal(4096)], {"eps": 1e-6}
    yield Problem("rms_norm", "rms_norm", draws, torch_rms_norm, variants + bugs, attrs)
    bugs = [
        llama.changed("eps_1e-5", "epsilon", "attribute", eps=1e-5),
        fused.changed("no_eps", "epsilon", "attribute", eps=0.0),
        fused.bug("eps_outside_root", "epsilon"),
    ]
    draws = [normal(16, 4096, std=0.02), normal(4096)]  # as a model's first layer sees
    yield Problem("rms_norm_small", "rms_norm", draws, torch_rms_norm, variants + bugs, attrs)

    fused = sound("fused", norm_backward)
    variants = [
        fused,
        sound("sequential", norm_backward, add=sequential_sum),
        sound("4_partials_in_dtype", norm_backward, partials=4),
    ]
    kernels = [
        *variants,
        sound("unfused", gradient_of(unfused_layer_norm)),
        fused.bug("mean_term_missing"),
        fused.bug("variance_term_missing"),
        fused.bug("last_row_dropped", "dropped_tile"),
        fused.bug("rows_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("unbiased_variance", "attribute"),
    ]
    op, draws = "layer_norm_backward", [normal(64, 4096)] * 2 + [normal(4096)] * 2
    yield Problem(op, op, draws, gradient_of(unfused_layer_norm), kernels)
    kernels = [
        *variants,
        sound("unfused", gradient_of(unfused_rms_norm)),
        fused.bug("weight_missing_in_dot"),
        fused.bug("dw_from_raw_input"),
        fused.bug("last_row_dropped", "dropped_tile"),
        fused.bug("rows_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.then("dw_not_stored", lambda dx, dw: (dx, torch.zeros_like(dw)), "zeros"),
    ]
    op, draws = "rms_norm_backward", [normal(2049, 128)] * 2 + [normal(128)]
    yield Problem(op, op, draws, gradient_of(torch_rms_norm), kernels, attrs)
