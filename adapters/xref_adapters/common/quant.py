"""Shared routes for casts and quantization."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need


def is_per_tensor(scale: Any) -> bool:
    return tuple(scale.shape) in ((), (1,))


@dataclass(frozen=True)
class Quantizer:
    xp: Any
    astype: Compute

    def _spread(self, x: Any, parameter: Any, axis: int, block_size: int) -> Any:
        shape = tuple(x.shape)
        if is_per_tensor(parameter) and not block_size:
            return self.xp.reshape(parameter, ())
        need(-len(shape) <= axis < len(shape) and block_size >= 0)
        axis %= len(shape)
        if not block_size:
            need(tuple(parameter.shape) == (shape[axis],))
            return self.xp.reshape(parameter, (shape[axis], *[1] * (len(shape) - axis - 1)))
        before, blocks, after = shape[:axis], math.ceil(shape[axis] / block_size), shape[axis + 1 :]
        need(tuple(parameter.shape) == (*before, blocks, *after))
        single = self.xp.reshape(parameter, (*before, blocks, 1, *after))
        repeated = self.xp.broadcast_to(single, (*before, blocks, block_size, *after))
        whole = self.xp.reshape(repeated, (*before, blocks * block_size, *after))
        return whole[(*[slice(None)] * axis, slice(shape[axis]))]

    def _parameters(self, x: Any, scale: Any, zero_point: Any, *layout: int) -> tuple[Any, Any]:
        """Both in a shape that broadcasts. The zero point stays whole: a float would round it."""
        wide = self.xp.float64 if "float64" in str(scale.dtype) else self.xp.float32
        offset = self.xp.zeros_like(scale) if zero_point is None else zero_point
        scale = self._spread(x, self.astype(scale, wide), *layout)
        offset = self._spread(x, self.astype(offset, self.xp.int64), *layout)
        need(scale.shape == offset.shape)
        return scale, offset

    def _steps(self, x: Any, scale: Any, offset: Any, low: int, high: int) -> Any:
        """From the zero point."""
        ends = (self.astype(end - offset, scale.dtype) for end in (low, high))
        return self.xp.clip(self.xp.round(self.astype(x, scale.dtype) / scale), *ends)

    def quantize(
        self, x: Any, scale: Any, zero_point: Any, *, axis: int, block_size: int, dtype: str
    ) -> Any:
        scale, offset = self._parameters(x, scale, zero_point, axis, block_size)
        steps = self._steps(x, scale, offset, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        return self.astype(steps + self.astype(offset, scale.dtype), getattr(self.xp, dtype))

    def dequantize(self, x: Any, scale: Any, zero_point: Any, *, axis: int, block_size: int) -> Any:
        step, offset = self._parameters(x, scale, zero_point, axis, block_size)
        steps = self.astype(x, offset.dtype) - offset
        return self.astype(self.astype(steps, step.dtype) * step, scale.dtype)

    def fake(
        self, x: Any, scale: Any, zero_point: Any, *, axis: int, quant_min: int, quant_max: int
    ) -> Any:
        need(quant_min <= quant_max and "float" in str(x.dtype))
        scale, offset = self._parameters(x, scale, zero_point, axis, 0)
        return self.astype(self._steps(x, scale, offset, quant_min, quant_max) * scale, x.dtype)

    def routes(self) -> dict[str, Route]:
        return {
            "quantize_linear": composite(self.quantize),
            "dequantize_linear": composite(self.dequantize),
            "fake_quantize": composite(self.fake),
        }
