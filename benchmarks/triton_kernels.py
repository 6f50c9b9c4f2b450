"""Judges real GPU kernels as `kernel_bugs.py` judges emulated ones. It needs CUDA and Triton.

    python benchmarks/triton_kernels.py --seeds 3

The subjects are Triton kernels, whose FAULT switches on one bug, and torch's own CUDA kernels.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from kernel_bugs import argument_parser, measure
from kernel_corpus.attention import plain
from kernel_corpus.norms import torch_layer_norm, torch_rms_norm
from kernel_corpus.problem import (
    DTYPES,
    F32,
    HALF,
    Draw,
    Kernel,
    Problem,
    Run,
    gradient_of,
    normal,
    sound,
    targets,
)


@triton.jit
def _store(pointers, values, mask, FAULT: tl.constexpr):
    if FAULT == "truncated_store":
        values = values.to(pointers.dtype.element_ty, fp_downcast_rounding="rtz")
    tl.store(pointers, values, mask=mask)


@triton.jit
def _matmul(A, B, C, M, N, K, PRECISION: tl.constexpr, FAULT: tl.constexpr):
    """The third axis of the grid splits K, and each part has its own C."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    tiles = tl.cdiv(K, 32)
    if FAULT == "last_tile_dropped":
        tiles = K // 32
    total = tl.zeros((64, 64), tl.float32)
    for tile in range(tl.program_id(2), tiles, tl.num_programs(2)):
        k = tile * 32 + tl.arange(0, 32)
        a = tl.load(A + rows * K + k[None, :], mask=(rows < M) & (k[None, :] < K), other=0.0)
        b = tl.load(B + k[:, None] * N + columns, mask=(k[:, None] < K) & (columns < N), other=0.0)
        total = tl.dot(a, b, total, input_precision=PRECISION)
        if FAULT == "total_in_dtype":
            total = total.to(C.dtype.element_ty).to(tl.float32)
    inside = (rows < M) & (columns < N)
    if FAULT == "last_row_not_stored":
        inside = inside & (rows < M - 1)
    _store(C + (tl.program_id(2) * M + rows) * N + columns, total, inside, FAULT)


def matmul(
    a: Tensor, b: Tensor, *, splits: int = 1, precision: str = "ieee", fault: str = ""
) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    parts = a.new_zeros(splits, m, n)
    _matmul[triton.cdiv(m, 64), triton.cdiv(n, 64), splits](a, b, parts, m, n, k, precision, fault)
    return parts.sum(0)


@triton.jit
def _flash(
    Q,
    K,
    V,
    Out,
    queries,
    keys,
    scale,
    D: tl.constexpr,
    TILE: tl.constexpr,
    CAUSAL: tl.constexpr,
    PRECISION: tl.constexpr,
    FAULT: tl.constexpr,
):
    block, head = tl.program_id(0), tl.program_id(1)
    rows, features = block * TILE + tl.arange(0, TILE)[:, None], tl.arange(0, D)[None, :]
    own = (head * queries + rows) * D + features
    q = tl.load(Q + own, mask=rows < queries, other=0.0)
    peak = tl.full((TILE,), -1e30, tl.float32)
    total, out = tl.zeros((TILE,), tl.float32), tl.zeros((TILE, D), tl.float32)
    reach = rows
    if FAULT == "sees_next_key":
        reach = rows + 1
    if FAULT == "bottom_right":
        reach = rows + keys - queries
    end = keys
    if FAULT == "last_tile_dropped":
        end = keys // TILE * TILE
    for start in range(0, end, TILE):
        columns = start + tl.arange(0, TILE)
        theirs = (head * keys + columns[:, None]) * D + features
        k = tl.load(K + theirs, mask=columns[:, None] < keys, other=0.0)
        v = tl.load(V + theirs, mask=columns[:, None] < keys, other=0.0)
        scores = tl.dot(q, tl.trans(k), input_precision=PRECISION) * (scale * 1.4426950408889634)
        if FAULT != "padding_not_masked":
            scores = tl.where(columns[None, :] < keys, scores, float("-inf"))
        if CAUSAL:
            scores = tl.where(columns[None, :] <= reach, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        p, rescale = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * rescale + tl.sum(p, 1)
        if FAULT == "one_query_tile_not_rescaled":
            rescale = tl.where((head == 1) & (block == 3), 1.0, rescale)
        if FAULT != "output_not_rescaled":
            out = out * rescale[:, None]
        out = tl.dot(p.to(v.dtype), v, out, input_precision=PRECISION)
        if FAULT == "output_total_in_dtype":
            out = out.to(v.dtype).to(tl.float32)
        peak = new_peak
    _store(Out + own, out / total[:, None], rows < queries, FAULT)


def flash(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    precision: str = "ieee",
    fault: str = "",
) -> Tensor:
    (batch, heads, queries, d), out = q.shape, torch.empty_like(q)
    tile = 32 if q.dtype == torch.float32 else 64
    _flash[triton.cdiv(queries, tile), batch * heads](
        q, k, v, out, queries, k.shape[2], d**-0.5, d, tile, causal, precision, fault
    )
    return out


@triton.jit
def _peak_and_total(X, n, TILE: tl.constexpr, FAULT: tl.constexpr):
    peak, total = tl.full((), -1e30, tl.float32), tl.zeros((), tl.float32)
    end = n
    if FAULT == "last_tile_dropped":
        end = n // TILE * TILE
    for start in range(0, end, TILE):
        columns = start + tl.arange(0, TILE)
        x = tl.load(X + columns, mask=columns < n, other=0.0).to(tl.float32)
        if FAULT != "padded_with_zeros":
            x = tl.where(columns < n, x, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(x, 0))
        if FAULT != "total_not_rescaled":
            total = total * tl.exp(peak - new_peak)
        total += tl.sum(tl.exp(x - new_peak), 0)
        if FAULT == "total_in_dtype":
            total = total.to(X.dtype.element_ty).to(tl.float32)
        peak = new_peak
    return peak, total


@triton.jit
def _softmax(X, Y, n, TILE: tl.constexpr, FAULT: tl.constexpr):
    row = tl.program_id(0) * n
    peak, total = _peak_and_total(X + row, n, TILE, FAULT)
    for start in range(0, n, TILE):
        columns = start + tl.arange(0, TILE)
        x = tl.load(X + row + columns, mask=columns < n).to(tl.float32)
        _store(Y + row + columns, tl.exp(x - peak) / total, columns < n, FAULT)


def softmax(x: Tensor, *, tile: int, fault: str = "") -> Tensor:
    y = torch.empty_like(x)
    _softmax[(len(x),)](x, y, x.shape[1], tile, fault)
    return y


@triton.jit
def _cross_entropy(X, Target, Loss, n, FAULT: tl.constexpr):
    row = tl.program_id(0)
    peak, total = _peak_and_total(X + row * n, n, 4096, FAULT)
    target = tl.load(Target + row)
    loss = peak + tl.log(total) - tl.load(X + row * n + tl.maximum(target, 0)).to(tl.float32)
    if FAULT != "ignored_rows_not_cleared":
        loss = tl.where(target == -100, 0.0, loss)
    tl.store(Loss + row, loss)


def cross_entropy(x: Tensor, target: Tensor, *, fault: str = "") -> Tensor:
    loss = x.new_empty(len(x))
    _cross_entropy[(len(x),)](x, target, loss, x.shape[1], fault)
    return loss


@triton.jit
def _norm(X, W, B, Y, n, eps, BLOCK: tl.constexpr, CAST_FIRST: tl.constexpr, FAULT: tl.constexpr):
    """layer_norm, or without B rms_norm."""
    row, columns = tl.program_id(0) * n, tl.arange(0, BLOCK)
    inside = columns < n
    x = tl.load(X + row + columns, mask=inside, other=0.0).to(tl.float32)
    centred = x
    if B is not None:
        mean = tl.sum(x, 0) / n
        centred = x - mean
        if FAULT != "padding_in_variance":
            centred = tl.where(inside, centred, 0.0)
    count = n
    if FAULT == "unbiased_variance":
        count = n - 1
    if FAULT == "divided_by_block_size":
        count = BLOCK
    variance = tl.sum(centred * centred, 0) / count
    if FAULT == "one_pass_variance":
        variance = tl.sum(x * x, 0) / n - mean * mean
    y = centred * tl.rsqrt(variance + eps)
    if FAULT == "eps_outside_root":
        y = centred / (tl.sqrt(variance) + eps)
    if CAST_FIRST:
        y = y.to(X.dtype.element_ty).to(tl.float32)
    y *= tl.load(W + columns, mask=inside).to(tl.float32)
    if B is not None:
        y += tl.load(B + columns, mask=inside).to(tl.float32)
    _store(Y + row + columns, y, inside, FAULT)


def norm(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    eps: float,
    cast_first: bool = False,
    fault: str = "",
) -> Tensor:
    y, n = torch.empty_like(x), x.shape[1]
    _norm[(len(x),)](x, w, b, y, n, eps, triton.next_power_of_2(n), cast_first, fault, num_warps=8)
    return y


def with_tf32(run: Run, backend: object) -> Run:
    def allowed(*inputs: Tensor, tf32: bool = False) -> Tensor:
        before, backend.allow_tf32 = backend.allow_tf32, tf32
        try:
            return run(*inputs)
        finally:
            backend.allow_tf32 = before

    return allowed


def sdpa_backends(*, causal: bool, backward: bool = False) -> Iterator[Kernel]:
    def attend(*inputs: Tensor, backend: SDPBackend) -> Tensor:
        forward = partial(F.scaled_dot_product_attention, is_causal=causal)
        with sdpa_kernel(backend):
            return (gradient_of(forward) if backward else forward)(*inputs)

    yield sound("torch_flash", attend, HALF, backend=SDPBackend.FLASH_ATTENTION)
    yield sound("torch_efficient", attend, DTYPES, backend=SDPBackend.EFFICIENT_ATTENTION)
    yield sound("torch_cudnn", attend, HALF, backend=SDPBackend.CUDNN_ATTENTION)
    yield sound("torch_math", attend, DTYPES, backend=SDPBackend.MATH)


def products() -> Iterator[Problem]:
    tiled = sound("triton", matmul)
    cublas = sound("cublas", with_tf32(torch.matmul, torch.backends.cuda.matmul))
    kernels = [
        tiled,
        sound("triton_split_k_4", matmul, splits=4),
        cublas,
        tiled.bug("last_tile_dropped", "dropped_tile"),
        tiled.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        tiled.bug("truncated_store", "truncation", dtypes=HALF),
        tiled.bug("last_row_not_stored", "zeros"),
        tiled.changed("triton_tf32", "tf32", "truncation", dtypes=F32, precision="tf32"),
        cublas.changed("cublas_tf32", "tf32", dtypes=F32, tf32=True),
    ]
    yield Problem("matmul", "matmul", [normal(500, 4104), normal(4104, 512)], torch.matmul, kernels)

    # So few outputs that cuBLAS may split K.
    draws = [normal(8, 14336), normal(256, 14336), normal(256)]
    yield Problem("linear_decode", "linear", draws, F.linear, [sound("cublas", F.linear)])

    conv2d = partial(F.conv2d, padding=1)
    cudnn = sound("cudnn", with_tf32(conv2d, torch.backends.cudnn))
    kernels = [
        cudnn,
        sound("cudnn_nhwc", lambda x, *w: conv2d(x.to(memory_format=torch.channels_last), *w)),
        cudnn.changed("cudnn_tf32", "tf32", dtypes=F32, tf32=True),
    ]
    draws = [normal(2, 64, 56, 56), normal(64, 64, 3, 3), normal(64)]
    yield Problem("conv2d", "conv2d", draws, conv2d, kernels, {"padding": 1})


def attention() -> Iterator[Problem]:
    fused = sound("triton", flash)
    kernels = [
        fused,
        *sdpa_backends(causal=False),
        fused.bug("output_not_rescaled", "missing_rescale"),
        fused.bug("padding_not_masked", "padded_tile"),
        fused.bug("last_tile_dropped", "dropped_tile"),
        fused.bug("output_total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.changed("tf32", "tf32", "truncation", dtypes=F32, precision="tf32"),
    ]
    draws = [normal(1, 4, 256, 128), *[normal(1, 4, 2000, 128)] * 2]
    yield Problem("sdpa", "sdpa", draws, plain, kernels)

    fused, attrs = sound("triton", flash, causal=True), {"is_causal": True}
    reference = partial(plain, causal=True)
    kernels = [
        fused,
        *sdpa_backends(causal=True),
        fused.bug("sees_next_key", "shifted_mask"),
        fused.bug("one_query_tile_not_rescaled", "missing_rescale"),
    ]
    yield Problem("sdpa_causal", "sdpa", [normal(1, 2, 1024, 128)] * 3, reference, kernels, attrs)

    kernels = [fused, fused.bug("bottom_right", "bottom_right_mask")]
    draws = [normal(1, 2, 256, 128), *[normal(1, 2, 1024, 128)] * 2]
    yield Problem("sdpa_more_keys", "sdpa", draws, reference, kernels, attrs)

    op, kernels = "sdpa_backward", list(sdpa_backends(causal=True, backward=True))
    yield Problem(op, op, [normal(1, 2, 1024, 64)] * 4, gradient_of(reference), kernels, attrs)


def rows() -> Iterator[Problem]:
    block, online = sound("triton", softmax, tile=8192), sound("triton_online", softmax, tile=64)
    reference = partial(torch.softmax, dim=-1)
    kernels = [
        block,
        online,
        sound("torch", reference),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("total_in_dtype", "half_precision_accumulation", dtypes=HALF),
        block.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    yield Problem("softmax", "softmax", [normal(256, 4136)], reference, kernels)

    online, attrs = sound("triton", cross_entropy), {"reduction": "none"}
    reference = partial(F.cross_entropy, **attrs)
    kernels = [
        online,
        sound("torch", reference),
        online.bug("padded_with_zeros", "padded_tile"),
        online.bug("last_tile_dropped", "dropped_tile"),
        online.bug("total_not_rescaled", "missing_rescale"),
        online.bug("ignored_rows_not_cleared", "attribute"),
    ]
    draws = [normal(64, 32000), targets(64, 32000, ignored=4)]
    yield Problem("cross_entropy", "cross_entropy", draws, reference, kernels, attrs)

    fused, attrs = sound("triton", norm, eps=1e-6), {"eps": 1e-6}
    kernels = [
        fused,
        sound("triton_cast_before_weight", norm, eps=1e-6, cast_first=True),
        sound("torch", torch_rms_norm),
        fused.bug("divided_by_block_size", "padded_tile", "constant_factor"),
        fused.bug("eps_outside_root", "epsilon"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
        fused.changed("eps_1e-5", "epsilon", "attribute", eps=1e-5),
    ]
    draws = [normal(256, 4000, std=0.02), normal(4000)]
    yield Problem("rms_norm", "rms_norm", draws, torch_rms_norm, kernels, attrs)

    fused = sound("triton", norm, eps=1e-5)
    variants = [fused, sound("torch", torch_layer_norm)]
    bugs = [
        fused.bug("unbiased_variance", "attribute"),
        fused.bug("divided_by_block_size", "padded_tile"),
        fused.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    affine = [normal(4000)] * 2
    draws = [normal(256, 4000), *affine]
    yield Problem("layer_norm", "layer_norm", draws, torch_layer_norm, variants + bugs)
    bugs = [
        fused.bug("one_pass_variance", "one_pass_variance", dtypes=F32),
        fused.bug("padding_in_variance", "padded_tile"),
    ]
    draws = [normal(256, 4000, mean=50), *affine]
    yield Problem("layer_norm_large_mean", "layer_norm", draws, torch_layer_norm, variants + bugs)

    op, backward = "layer_norm_backward", gradient_of(torch_layer_norm)
    yield Problem(op, op, [normal(256, 4000)] * 2 + affine, backward, [sound("torch", backward)])


def on_gpu(draw: Draw) -> Draw:
    return lambda dtype, generator: draw(dtype, generator).cuda()


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a CUDA device")
    torch.backends.cudnn.allow_tf32 = False  # torch allows it by default
    problems = [*products(), *attention(), *rows()]
    measure([replace(p, draws=list(map(on_gpu, p.draws))) for p in problems], options)


if __name__ == "__main__":
    main()
