"""Shared routes for quantization, and for products of quantised operands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from xref.adapter import Compute, Route, composite, need

_E8M0 = "float8_e8m0fnu"


def is_per_tensor(scale: Any) -> bool:
    return tuple(scale.shape) in ((), (1,))


def name_of(x: Any) -> str:
    return str(getattr(x.dtype, "name", x.dtype)).removeprefix("torch.")


def result_dtype(*tensors: Any) -> str:
    """The first of their dtypes in which anything is computed, or else float32."""
    names = (name_of(x) for x in tensors if x is not None)
    return next((name for name in names if name.endswith(("16", "32", "64"))), "float32")


def _wide(x: Any) -> str:
    return "float64" if name_of(x) == "float64" else "float32"


@dataclass(frozen=True)
class Quantizer:
    xp: Any
    astype: Compute  # (x, a dtype's name)
    limits_of: Compute  # of a dtype's name: its `min` and `max`
    amax: Compute  # (x, axis)
    overflows: bool = True  # its casts are meant never to saturate

    def _range(self, dtype: str) -> tuple[float, float]:
        limits = self.limits_of(dtype)
        return float(limits.min), float(limits.max)

    def _widened(self, x: Any, dtype: str) -> Any:
        """By way of a dtype to which every framework converts the small ones."""
        if name_of(x) in ("int4", "uint4"):
            x = self.astype(x, "int8")
        return self.astype(x, dtype)

    def _repeated(self, parameter: Any, shape: Sequence[int], sizes: Sequence[int]) -> Any:
        """One number for each block, in a shape that broadcasts."""
        need(len(parameter.shape) == len(shape))
        for axis, (length, size) in enumerate(zip(shape, sizes, strict=True)):
            own = tuple(parameter.shape)
            before, count, after = own[:axis], own[axis], own[axis + 1 :]
            if count not in (1, length):
                need(size > 0 and count == math.ceil(length / size))
                single = self.xp.reshape(parameter, (math.prod(before), count, 1, math.prod(after)))
                copies = self.xp.broadcast_to(
                    single, (single.shape[0], count, size, single.shape[3])
                )
                whole = self.xp.reshape(copies, (*before, count * size, *after))
                parameter = whole[(*[slice(None)] * axis, slice(length))]
        return parameter

    def _spread(self, x: Any, parameter: Any, axis: int, block_size: int) -> Any:
        shape = tuple(x.shape)
        if is_per_tensor(parameter) and not block_size:
            return self.xp.reshape(parameter, ())
        need(-len(shape) <= axis < len(shape) and block_size >= 0)
        axis %= len(shape)
        if not block_size:
            need(tuple(parameter.shape) == (shape[axis],))
            return self.xp.reshape(parameter, (shape[axis], *[1] * (len(shape) - axis - 1)))
        blocks = math.ceil(shape[axis] / block_size)
        need(tuple(parameter.shape) == (*shape[:axis], blocks, *shape[axis + 1 :]))
        return self._repeated(parameter, shape, [block_size] * len(shape))

    def _parameters(
        self, x: Any, scale: Any, zero_point: Any, codes: str, *layout: int
    ) -> tuple[Any, Any]:
        """Both in a shape that broadcasts. A whole zero point stays so: a float would round it."""
        scale = self.astype(scale, _wide(scale))
        offset = self.xp.zeros_like(scale) if zero_point is None else zero_point
        need(zero_point is None or "int" in name_of(zero_point) or "int" not in codes)
        offset = self._widened(offset, "int64" if "int" in codes else name_of(scale))
        scale, offset = (self._spread(x, each, *layout) for each in (scale, offset))
        need(scale.shape == offset.shape)
        return scale, offset

    def _whole(self, x: Any, mode: str) -> Any:
        xp = self.xp
        inner = xp.where(x < 0, xp.ceil(x), xp.floor(x))
        if mode == "half_away":
            return xp.where(xp.abs(x - inner) >= 0.5, inner + xp.sign(x), inner)
        return inner if mode == "trunc" else getattr(xp, mode.replace("nearest", "round"))(x)

    def _codes(
        self, steps: Any, dtype: str, mode: str = "nearest", offset: Any = 0, saturate: bool = True
    ) -> Any:
        if "int" in dtype:
            need(saturate)
            clamped = self.xp.clip(self._whole(steps, mode) + offset, *self._range(dtype))
            return self.astype(self.astype(clamped, "int32"), dtype)
        need(mode == "nearest" and dtype != _E8M0 and (saturate or self.overflows))
        steps = steps + offset
        return self.astype(self.xp.clip(steps, *self._range(dtype)) if saturate else steps, dtype)

    def quantize(
        self,
        x: Any,
        scale: Any,
        zero_point: Any,
        *,
        axis: int,
        block_size: int,
        dtype: str,
        saturate: bool = True,
        round_mode: str = "nearest",
    ) -> Any:
        scale, offset = self._parameters(x, scale, zero_point, dtype, axis, block_size)
        x, offset = (self.astype(each, name_of(scale)) for each in (x, offset))
        return self._codes(x / scale, dtype, round_mode, offset, saturate)

    def dequantize(self, x: Any, scale: Any, zero_point: Any, *, axis: int, block_size: int) -> Any:
        step, offset = self._parameters(x, scale, zero_point, name_of(x), axis, block_size)
        steps = self._widened(x, name_of(offset)) - offset
        product = self.astype(steps, name_of(step)) * step
        return product if name_of(scale) == _E8M0 else self.astype(product, name_of(scale))

    def fake(
        self, x: Any, scale: Any, zero_point: Any, *, axis: int, quant_min: int, quant_max: int
    ) -> Any:
        need(quant_min <= quant_max and "float" in name_of(x))
        scale, offset = self._parameters(x, scale, zero_point, "int64", axis, 0)
        ends = (self.astype(end - offset, name_of(scale)) for end in (quant_min, quant_max))
        steps = self.xp.clip(self.xp.round(self.astype(x, name_of(scale)) / scale), *ends)
        return self.astype(steps * scale, name_of(x))

    def _blocks(self, x: Any, smooth: Any, block_size: Any) -> tuple[Any, list[int]]:
        """x, wide and smoothed, and the length of a block along each axis."""
        given = block_size if isinstance(block_size, list) else [block_size]
        shape, h = tuple(x.shape), self.astype(x, _wide(x))
        need(0 < len(given) <= len(shape) and min(given) >= 0 and 0 not in shape)
        need(smooth is None or tuple(smooth.shape) == shape[-1:])
        pairs = zip([1] * (len(shape) - len(given)) + given, shape, strict=True)
        sizes = [min(size or length, length) for size, length in pairs]
        return h if smooth is None else h * self.astype(smooth, _wide(x)), sizes

    def _largest(self, x: Any, sizes: Sequence[int]) -> Any:
        for axis, size in enumerate(sizes):
            shape = tuple(x.shape)
            before, after = shape[:axis], shape[axis + 1 :]
            last = x[(*[slice(None)] * axis, slice(-1, None))]
            filled = self.xp.concatenate([x, *[last] * (-shape[axis] % size)], axis)
            x = self.amax(self.xp.reshape(filled, (*before, -1, size, *after)), axis + 1)
        return x

    def _steps(self, h: Any, scale: Any, sizes: Sequence[int]) -> Any:
        scale = self.astype(scale, name_of(h))
        usable = self.xp.where(scale == 0, self.xp.ones_like(scale), scale)
        return h / self._repeated(usable, h.shape, sizes)

    def dynamic(
        self,
        x: Any,
        smooth: Any,
        *,
        dtype: str,
        block_size: Any,
        scale_dtype: str | None,
        min_scale: float,
        round_mode: str,
    ) -> Any:
        h, sizes = self._blocks(x, smooth, block_size)
        need("uint" not in dtype)
        scale = self._largest(self.xp.abs(h), sizes) / self._range(dtype)[1]
        scale = self.xp.maximum(scale, self.xp.zeros_like(scale) + min_scale)
        scale = self.astype(scale, scale_dtype or _wide(x))
        return self._codes(self._steps(h, scale, sizes), dtype, round_mode), scale

    def asymmetric(
        self,
        x: Any,
        smooth: Any,
        *,
        dtype: str,
        block_size: Any,
        scale_dtype: str | None,
        zero_point: str,
    ) -> Any:
        need("int" in dtype)
        xp, (h, sizes), (least, most) = (
            self.xp,
            self._blocks(x, smooth, block_size),
            self._range(dtype),
        )
        low, high = -self._largest(-h, sizes), self._largest(h, sizes)
        if zero_point == "integer":
            low, high = xp.minimum(low, xp.zeros_like(low)), xp.maximum(high, xp.zeros_like(low))
        scale = xp.where(high == low, xp.ones_like(low), (high - low) / (most - least))
        scale = self.astype(scale, scale_dtype or _wide(x))
        steps, step = self._steps(h, scale, sizes), self.astype(scale, name_of(h))
        if zero_point == "integer":
            offset = self._codes(least - low / step, dtype)
        else:
            offset = self.astype(most - high / step, name_of(scale))
        each = self._repeated(self._widened(offset, name_of(h)), h.shape, sizes)
        if zero_point == "integer":
            return self._codes(steps, dtype, offset=each), scale, offset
        return self._codes(steps + each, dtype), scale, offset

    def mx(self, x: Any, *, dtype: str, block_size: Any, scale_mode: str, round_mode: str) -> Any:
        need("uint" not in dtype)
        xp, (h, sizes) = self.xp, self._blocks(x, None, block_size)
        unit = 2.0**-6 if dtype == "int8" else 1.0
        top = self._range(dtype)[1] * unit
        top = 2.0 ** math.floor(math.log2(top)) if scale_mode == "floor" else top
        ratio = xp.clip(self._largest(xp.abs(h), sizes) / top, 2.0**-127, 2.0**127)
        # A logarithm may round up to a whole number; a cast gives a neighbouring power of two.
        near = self.astype(self.astype(ratio, _E8M0), name_of(h))
        if scale_mode == "floor":
            scale = xp.where(near > ratio, near / 2, near)
        else:
            scale = xp.where(near < ratio, near * 2, near)
        codes = self._codes(self._steps(h, scale, sizes) / unit, dtype, round_mode)
        return codes, self.astype(scale, _E8M0)

    def nvfp4(self, x: Any, global_scale: Any, *, block_size: Any, min_scale: float) -> Any:
        h, sizes = self._blocks(x, None, block_size)
        need(global_scale is None or math.prod(global_scale.shape) == 1)
        overall = (
            1
            if global_scale is None
            else self.xp.reshape(self.astype(global_scale, name_of(h)), ())
        )
        ratio = self._largest(self.xp.abs(h), sizes) / 6 / overall
        ratio = self.xp.maximum(ratio, self.xp.zeros_like(ratio) + min_scale)
        scale = self._codes(ratio, "float8_e4m3fn")
        steps = self._steps(h, self.astype(scale, name_of(h)) * overall, sizes)
        return self._codes(steps, "float4_e2m1fn"), scale

    def _for_each(self, x: Any, parameter: Any, dtype: str, axis: int, block_size: int = 0) -> Any:
        """The scales or zero points of a left (-2) or right (-1) operand."""
        own, rank = tuple(parameter.shape), len(x.shape)
        own = (*own, 1) if len(own) == 1 and axis == -2 else own
        need(max(len(own), 2) <= rank)
        parameter = self.xp.reshape(
            self._widened(parameter, dtype), (*[1] * (rank - len(own)), *own)
        )
        return self._repeated(parameter, x.shape, [0] * (rank - 2) + [block_size] * 2)

    def _from_zero(self, x: Any, zero_point: Any, dtype: str, *layout: int) -> Any:
        steps = self._widened(x, dtype)
        return (
            steps if zero_point is None else steps - self._for_each(x, zero_point, dtype, *layout)
        )

    def _scaled(self, x: Any, scale: Any, zero_point: Any, wide: str, *layout: int) -> Any:
        return self._from_zero(x, zero_point, wide, *layout) * self._for_each(
            x, scale, wide, *layout
        )

    def _with_bias(self, product: Any, bias: Any, dtype: str) -> Any:
        if bias is not None:
            need(tuple(bias.shape) == tuple(product.shape[-1:]))
            product = product + self.astype(bias, name_of(product))
        return self.astype(product, dtype)

    def scaled_matmul(
        self,
        a: Any,
        b: Any,
        scale_a: Any,
        scale_b: Any,
        bias: Any,
        *,
        block_size: int,
        alpha: float,
    ) -> Any:
        left = self._scaled(a, scale_a, None, _wide(scale_a), -2, block_size)
        product = self.xp.matmul(
            left, self._scaled(b, scale_b, None, _wide(scale_a), -1, block_size)
        )
        return self._with_bias(product * alpha, bias, result_dtype(scale_a, scale_b, bias))

    def weight_only(
        self, x: Any, weight: Any, scale: Any, zero_point: Any, bias: Any, *, block_size: int
    ) -> Any:
        need(len(x.shape) > 1)
        scaled = self._scaled(weight, scale, zero_point, _wide(x), -1, block_size)
        return self._with_bias(
            self.xp.matmul(self.astype(x, _wide(x)), scaled), bias, result_dtype(x)
        )

    def integer_matmul(self, a: Any, b: Any, a_zero_point: Any, b_zero_point: Any) -> Any:
        need(min(len(a.shape), len(b.shape)) > 1)
        left = self._from_zero(a, a_zero_point, "int32", -2)
        return self.xp.matmul(left, self._from_zero(b, b_zero_point, "int32", -1))

    def requantized(self, *inputs: Any) -> Any:
        a, a_scale, a_zero_point, b, b_scale, b_zero_point, scale, zero_point = inputs
        need(math.prod(scale.shape) == math.prod(zero_point.shape) == 1)
        wide = _wide(scale)
        total = self.astype(self.integer_matmul(a, b, a_zero_point, b_zero_point), wide)
        total = total * self._for_each(a, a_scale, wide, -2) * self._for_each(b, b_scale, wide, -1)
        step, offset = (self.xp.reshape(self._widened(x, wide), ()) for x in (scale, zero_point))
        return self._codes(total / step, name_of(zero_point), offset=offset)

    def grouped(self, x: Any, weight: Any, offsets: Any) -> Any:
        need(len(x.shape) == 2 and len(weight.shape) == 3)
        need(tuple(offsets.shape) == tuple(weight.shape[:1]) and weight.shape[0])
        edges = [0, *map(int, offsets), x.shape[0]]
        need(edges == sorted(edges))
        # The rows of no group give zeros.
        matrices = [*(weight[n] for n in range(weight.shape[0])), self.xp.zeros_like(weight[0])]
        pairs = zip(pairwise(edges), matrices, strict=True)
        products = [self.xp.matmul(x[a:b], matrix) for (a, b), matrix in pairs]
        return self.astype(self.xp.concatenate(products, 0), name_of(x))

    def scaled_grouped(
        self, a: Any, b: Any, offsets: Any, scale_a: Any, scale_b: Any, *, block_size: int
    ) -> Any:
        left = self._scaled(a, scale_a, None, _wide(scale_a), -2, block_size)
        product = self.grouped(
            left, self._scaled(b, scale_b, None, _wide(scale_a), -1, block_size), offsets
        )
        return self.astype(product, result_dtype(scale_a, scale_b))

    def routes(self) -> dict[str, Route]:
        computes: dict[str, Compute] = {
            "quantize_linear": self.quantize,
            "dequantize_linear": self.dequantize,
            "fake_quantize": self.fake,
            "dynamic_quantize": self.dynamic,
            "dynamic_quantize_asymmetric": self.asymmetric,
            "mx_quantize": self.mx,
            "nvfp4_quantize": self.nvfp4,
            "scaled_matmul": self.scaled_matmul,
            "weight_only_matmul": self.weight_only,
            "integer_matmul": self.integer_matmul,
            "requantized_matmul": self.requantized,
            "grouped_matmul": self.grouped,
            "scaled_grouped_matmul": self.scaled_grouped,
        }
        return {op: composite(compute) for op, compute in computes.items()}
