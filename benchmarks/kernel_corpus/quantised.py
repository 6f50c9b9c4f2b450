"""Kernels that write codes, or multiply them. Codes travel here as plain numbers, since torch has
no tensors of most of their dtypes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from kernel_corpus.problem import HALF, Draw, Outputs, Problem, normal, sound
from kernel_corpus.products import accumulate
from kernel_corpus.steps import lane_sum, rounded, sequential_sum, store, without_last_tile

E4M3, E2M1, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
EPS, GROUP, MX_BLOCK = 1e-6, 128, 32


def typed(*dtypes: Any) -> Callable[..., list[Any]]:
    """Gives tensors of numbers their true dtypes. None leaves one as it is."""
    return lambda *tensors: [
        x if dtype is None else x.double().numpy().astype(dtype)
        for x, dtype in zip(tensors, dtypes, strict=True)
    ]


def to_codes(x: Tensor, dtype: Any, fault: str = "") -> Tensor:
    """A conversion that saturates, and rounds to even."""
    limits = ml_dtypes.finfo(dtype)
    largest = 240.0 if fault == "clamped_to_240" else float(limits.max)
    x = x if fault == "missing_clamp" else x.clamp(-largest, largest)
    step = torch.exp2((torch.frexp(x)[1] - 1).clamp(min=limits.minexp) - limits.nmant).to(x.dtype)
    if fault == "truncated":
        return torch.trunc(x / step) * step
    if fault == "ties_away":
        return torch.trunc(x / step + x.sign() / 2) * step
    codes = torch.round(x / step) * step
    return torch.where(codes.abs() > float(limits.max), torch.nan, codes)


def swapped(codes: Tensor, axis: int) -> Tensor:
    return codes.index_select(axis, torch.arange(codes.shape[axis]) ^ 1)


def _normalised(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    wide = h.to(torch.promote_types(h.dtype, torch.float32))
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPS)
    return (y.to(x.dtype) * weight).to(wide.dtype), h


def _saturated(y: Tensor) -> Tensor:
    return y.clamp(-448, 448).to(torch.float8_e4m3fn)


def add_rms_norm_per_token(x: Tensor, residual: Tensor, weight: Tensor, cast=_saturated) -> Outputs:
    y, h = _normalised(x, residual, weight)
    scale = y.abs().amax(-1, keepdim=True) / 448
    return cast(y / scale), scale, h


def add_rms_norm_static(
    x: Tensor, residual: Tensor, weight: Tensor, scale: Tensor, cast=_saturated
) -> Outputs:
    y, h = _normalised(x, residual, weight)
    return cast(y / scale.to(y.dtype)), h


def fused(
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    scale: Tensor | None = None,
    *,
    add_up=lane_sum,
    stores: bool = False,
    by_reciprocal: bool = False,
    eps: float = EPS,
    fault: str = "",
) -> Outputs:
    """`stores` rounds to the dtype wherever the reference does."""
    keep = partial(rounded, dtype=x.dtype if stores else torch.float32)
    h = keep(x.float() + residual.float())
    squares = without_last_tile(h * h, 128) if fault == "last_tile_dropped" else h * h
    y = keep(keep(h * torch.rsqrt(add_up(squares) / h.shape[-1] + eps)) * weight.float())
    largest = y.abs().amax(-1, keepdim=True)
    top = 240.0 if fault == "scaled_to_240" else 448.0
    own = largest * (1 / top) if by_reciprocal else largest / top
    used = own if scale is None else scale.float()
    used = used.roll(1, 0) if fault == "scale_of_the_row_before" else used
    inverse = top / largest if scale is None else 1 / used
    codes = to_codes(y * inverse if by_reciprocal else y / used, E4M3, fault)
    return (codes, own, h.to(x.dtype)) if scale is None else (codes, h.to(x.dtype))


def fused_problems() -> Iterator[Problem]:
    base = sound("fused", fused)
    kernels = [
        base,
        sound("by_reciprocal", fused, by_reciprocal=True, add_up=sequential_sum),
        sound("unfused", fused, HALF, stores=True),
        base.bug("truncated", "truncation"),
        base.bug("clamped_to_240", "code_range"),
        base.bug("last_tile_dropped", "dropped_tile", "constant_factor"),
        base.changed("eps_1e-5", "epsilon", "constant_factor", eps=1e-5),
    ]
    draws = [normal(16, 1024, std=0.01), normal(16, 1024, std=0.01), normal(1024, mean=1, std=0.2)]
    plain = partial(to_codes, dtype=E4M3)
    yield Problem(
        "add_rms_norm_fp8_per_token",
        add_rms_norm_per_token,
        draws,
        partial(add_rms_norm_per_token, cast=plain),
        [
            *kernels,
            base.bug("scaled_to_240", "code_range"),
            base.bug("scale_of_the_row_before", "wrong_scale"),
        ],
        typed_outputs=typed(E4M3, None, None),
    )
    yield Problem(
        "add_rms_norm_fp8_static",
        add_rms_norm_static,
        [*draws, normal(1, mean=0.006, std=0.0002)],
        partial(add_rms_norm_static, cast=plain),
        [*kernels, base.bug("missing_clamp", "missing_clamp")],
        typed_outputs=typed(E4M3, None),
    )


def mx_quantize(x: Tensor, *, by_reciprocal: bool = False, fault: str = "") -> Outputs:
    blocks = x.to(torch.promote_types(x.dtype, torch.float32)).unflatten(-1, (-1, MX_BLOCK))
    exponent = torch.frexp(blocks.abs().amax(-1, keepdim=True))[1] - 1
    scale = torch.exp2(exponent.to(blocks.dtype) - 2)
    used = scale.roll(1, -2) if fault == "scale_of_the_block_before" else scale
    codes = to_codes(blocks * (1 / used) if by_reciprocal else blocks / used, E2M1, fault)
    codes = codes.flatten(-2)
    return swapped(codes, -1) if fault == "swapped_nibbles" else codes, scale[..., 0]


def mx_quantize_problem() -> Problem:
    base = sound("by_blocks", mx_quantize)
    kernels = [
        base,
        sound("by_reciprocal", mx_quantize, by_reciprocal=True),
        base.bug("truncated", "truncation"),
        base.bug("ties_away", "ties_away", dtypes=HALF),  # float32 data has next to no ties
        base.bug("swapped_nibbles", "swapped_nibbles"),
        base.bug("scale_of_the_block_before", "wrong_scale"),
    ]
    attrs, outputs = {"dtype": "float4_e2m1fn"}, typed(E2M1, E8M0)
    draws = [normal(32, 1024)]
    return Problem(
        "mxfp4", "mx_quantize", draws, mx_quantize, kernels, attrs, typed_outputs=outputs
    )


def integers(low: int, high: int, *shape: int) -> Draw:
    return lambda _, generator: torch.randint(low, high + 1, shape, generator=generator)


def int4_reference(x: Tensor, codes: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    steps = codes - zero_point.repeat_interleave(GROUP, 0)
    return x @ (steps.to(x.dtype) * scale.repeat_interleave(GROUP, 0))


def int4_gemm(
    x: Tensor,
    codes: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    *,
    scales_sums: bool = False,
    splits: int = 1,
    fault: str = "",
) -> Tensor:
    """It dequantises the weight to the dtype, unless it `scales_sums`, those of each group."""
    codes = swapped(codes, 0) if fault == "swapped_nibbles" else codes
    zero_point = zero_point + (fault == "zero_point_plus_one")
    scale = scale.roll(1, 0) if fault == "scale_of_the_group_before" else scale
    steps = (codes - zero_point.repeat_interleave(GROUP, 0)).float()
    if scales_sums:
        groups = zip(x.float().split(GROUP, 1), steps.split(GROUP), scale.float(), strict=True)
        return sum((a @ b) * factor for a, b, factor in groups).to(x.dtype)
    weight = (steps * scale.float().repeat_interleave(GROUP, 0)).to(x.dtype)
    return store(accumulate(x, weight, 64, splits, fault), x.dtype, fault)


def int4_problem() -> Problem:
    base = sound("dequantised", int4_gemm)
    kernels = [
        base,
        sound("scaled_sums", int4_gemm, scales_sums=True),
        sound("split_k", int4_gemm, splits=4),
        base.bug("swapped_nibbles", "swapped_nibbles"),
        base.bug("zero_point_plus_one", "zero_point"),
        base.bug("scale_of_the_group_before", "wrong_scale"),
        base.bug("last_tile_dropped", "dropped_tile"),
        base.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    groups = 2048 // GROUP, 64
    draws = [normal(16, 2048), integers(0, 15, 2048, 64), normal(*groups, mean=0.02, std=0.004)]
    return Problem(
        "int4_matmul",
        "weight_only_matmul",
        [*draws, integers(6, 9, *groups)],
        int4_reference,
        kernels,
        {"block_size": GROUP},
        typed_inputs=typed(None, ml_dtypes.uint4, None, ml_dtypes.uint4),
    )


def _mx_operands(a: Tensor, b: Tensor, of_a: Tensor, of_b: Tensor) -> list[np.ndarray]:
    """From the bits of the codes and the scales."""
    pairs = zip((a, b, of_a, of_b), (E4M3, E2M1, E8M0, E8M0), strict=True)
    return [bits.numpy().astype(np.uint8).view(dtype) for bits, dtype in pairs]


def mx_gemm(
    *inputs: Tensor, tile: int = 128, scales_sums: bool = False, splits: int = 1, fault: str = ""
) -> Tensor:
    """The last input is empty, and only tells the output's dtype."""
    dtype = inputs[-1].dtype
    wide = np.float64 if dtype == torch.float64 else np.float32
    a, b, of_a, of_b = (torch.from_numpy(x.astype(wide)) for x in _mx_operands(*inputs[:-1]))
    b = swapped(b, 0) if fault == "swapped_nibbles" else b
    of_b = of_b.roll(-1, 0) if fault == "scale_of_the_next_block" else of_b
    of_a = of_a[:, :1].expand_as(of_a) if fault == "scale_never_advanced" else of_a
    if scales_sums:
        blocks = zip(a.split(MX_BLOCK, 1), b.split(MX_BLOCK), of_a.T, of_b, strict=True)
        return sum((x @ y) * s[:, None] * t for x, y, s, t in blocks).to(dtype)
    a, b = a * of_a.repeat_interleave(MX_BLOCK, 1), b * of_b.repeat_interleave(MX_BLOCK, 0)
    return store(accumulate(a.to(dtype), b.to(dtype), tile, splits, fault), dtype, fault)


def mx_problem() -> Problem:
    def activations(_: torch.dtype, generator: torch.Generator) -> Tensor:
        numbers = torch.randn(32, 2048, generator=generator) * 64
        return numbers.to(torch.float8_e4m3fn).view(torch.uint8)

    base = sound("dequantised", mx_gemm)
    kernels = [
        base,
        sound("scaled_sums", mx_gemm, scales_sums=True),
        sound("split_k", mx_gemm, splits=4),
        base.bug("swapped_nibbles", "swapped_nibbles"),
        base.bug("scale_of_the_next_block", "wrong_scale"),
        base.bug("scale_never_advanced", "wrong_scale"),
        base.bug("last_tile_dropped", "dropped_tile"),
        base.bug("truncated_store", "truncation", dtypes=HALF),
    ]
    blocks = 2048 // MX_BLOCK
    scales = [integers(120, 122, 32, blocks), integers(121, 123, blocks, 64)]
    return Problem(
        "mx_matmul",
        "scaled_matmul",
        [activations, integers(0, 15, 2048, 64), *scales, normal(0)],
        partial(mx_gemm, scales_sums=True),
        kernels,
        {"block_size": MX_BLOCK},
        typed_inputs=lambda *inputs: _mx_operands(*inputs[:-1]),
        has_out_dtype=True,
    )


def problems() -> Iterator[Problem]:
    yield from fused_problems()
    yield from (mx_quantize_problem(), int4_problem(), mx_problem())
