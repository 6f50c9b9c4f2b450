"""Normalization layers composed of means and elementwise steps."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.attributes import axes, listed
from xref_adapters.common.nn.windows import has_channels_last
from xref_adapters.common.stability import cast, damping, in_float32, is_float, magnitude


def normalized_shape_of(x: Any, normalized_shape: Any, *affine: Any) -> list[int]:
    if normalized_shape is not None:
        return list(listed(normalized_shape))
    return list(next((t.shape for t in affine if t is not None), x.shape[-1:]))


def trailing_axes(x: Any, normalized_shape: Any, *affine: Any) -> tuple[int, ...]:
    shape = normalized_shape_of(x, normalized_shape, *affine)
    need(list(x.shape)[-len(shape) :] == shape)  # a composition would never see the mismatch
    need(all(tensor is None or list(tensor.shape) == shape for tensor in affine))
    return tuple(range(-len(shape), 0))


def scale_and_shift(x: Any, weight: Any, bias: Any) -> Any:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


def on_channels(xp: Any, compute: Compute, *, last: bool = False) -> Compute:
    """Gives `compute` its channels on axis 1 (or last), for an x of any rank."""

    def route(x: Any, *others: Any, data_format: str, **attrs: Any) -> Any:
        if has_channels_last(data_format, len(x.shape) - 2) == last:
            return compute(x, *others, **attrs)
        theirs, ours = (1, -1) if last else (-1, 1)
        result = compute(xp.moveaxis(x, theirs, ours), *others, **attrs)
        if isinstance(result, tuple):
            return xp.moveaxis(result[0], ours, theirs), *result[1:]
        return xp.moveaxis(result, ours, theirs)

    return route


@dataclass(frozen=True)
class Norms:
    """The layers in one framework."""

    xp: Any
    divided_by_root: Compute  # (x, y) to x / sqrt(y)

    def over_rms(self, x: Any, over: tuple[int, ...], eps: float, scale: Any = 1) -> Any:
        """x over the root of its mean square plus eps, and that mean, in units of `scale`."""
        unit = magnitude(self.xp, x, over, least=math.sqrt(abs(eps)) / scale)
        x = x / unit
        squares = self.xp.mean(x * x, axis=over, keepdims=True)
        result = self.divided_by_root(x, squares + eps / scale / scale / unit / unit)
        return result, squares * unit * unit

    def with_moments(self, x: Any, over: tuple[int, ...], eps: float) -> Any:
        """x standardized, its mean and its variance."""
        scale = damping(self.xp, x, over)
        x = x / scale
        mean = self.xp.mean(x, axis=over, keepdims=True)
        result, variance = self.over_rms(x - mean, over, eps, scale)
        return result, mean * scale, variance * scale * scale

    def standardized(self, x: Any, over: tuple[int, ...], eps: float) -> Any:
        return self.with_moments(x, over, eps)[0]

    def per_channel(self, x: Any, *tensors: Any) -> list[Any]:
        need(len(x.shape) > 1)
        need(all(tensor is None or tuple(tensor.shape) == (x.shape[1],) for tensor in tensors))
        shape = (x.shape[1], *[1] * (len(x.shape) - 2))
        return [None if tensor is None else self.xp.reshape(tensor, shape) for tensor in tensors]

    def layer(self, x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
        over = trailing_axes(x, normalized_shape, weight, bias)
        return scale_and_shift(self.standardized(x, over, eps), weight, bias)

    def batch(
        self, x: Any, mean: Any, var: Any, *affine: Any, training: bool, momentum: float, eps: float
    ) -> Any:
        centre, spread, weight, bias = self.per_channel(x, mean, var, *affine)
        need((mean is None) == (var is None) and (training or mean is not None))
        count = x.shape[0] * math.prod(x.shape[2:])
        if training:
            need(count != 1)
            result, centre, spread = self.with_moments(x, (0, *range(2, len(x.shape))), eps)
        else:
            result = self.divided_by_root(x - centre, spread + eps)
        result = scale_and_shift(result, weight, bias)
        if not training or mean is None:
            return result
        if not count:
            return result, mean, var
        pairs = (mean, centre), (var, spread * (count / (count - 1)))
        moved = (
            old * (1 - momentum) + self.xp.reshape(new, (-1,)) * momentum for old, new in pairs
        )
        return result, *moved

    def group(self, x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
        affine = self.per_channel(x, weight, bias)
        need(num_groups > 0 and x.shape[1] % num_groups == 0)
        groups = self.xp.reshape(x, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
        result = self.xp.reshape(self.standardized(groups, (2,), eps), x.shape)
        return scale_and_shift(result, *affine)

    def instance(self, x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
        need(math.prod(x.shape[2:]) != 1)
        result = self.standardized(x, tuple(range(2, len(x.shape))), eps)
        return scale_and_shift(result, *self.per_channel(x, weight, bias))

    def rms(self, x: Any, weight: Any, *, normalized_shape: Any, eps: float | None) -> Any:
        over = trailing_axes(x, normalized_shape, weight)
        if eps is None:
            eps = float(np.finfo("float64" if x.dtype.name == "float64" else "float32").eps)
        return scale_and_shift(self.over_rms(x, over, eps)[0], weight, None)

    def local_response(self, x: Any, *, size: int, alpha: float, beta: float, k: float) -> Any:
        need(len(x.shape) > 2 and size > 0)
        margins = [(0, 0), (size // 2, (size - 1) // 2), *[(0, 0)] * (len(x.shape) - 2)]
        near = np.arange(x.shape[1])[:, None] + np.arange(size)
        taps = self.xp.take(self.xp.pad(x, margins), near, axis=1)
        unit = magnitude(self.xp, taps * 2.0**-32, 2, least=1)  # 1 for all but the largest
        means, unit = self.xp.mean((taps / unit) * (taps / unit), axis=2), unit[:, :, 0]
        return x / unit**beta / (means * alpha + k / unit / unit) ** beta / unit**beta

    def routes(self) -> dict[str, Route]:
        computes: dict[str, Compute] = {
            "layer_norm": self.layer,
            "batch_norm": on_channels(self.xp, self.batch),
            "group_norm": on_channels(self.xp, self.group),
            "instance_norm": on_channels(self.xp, self.instance),
            "rms_norm": self.rms,
            "local_response_norm": on_channels(self.xp, self.local_response),
            "normalize": partial(normalize, self.xp),
        }
        routes = {name: composite(_of_floats(self.xp, f)) for name, f in computes.items()}
        return {**routes, "add_rms_norm": composite(partial(add_rms_norm, self.xp))}


def _of_floats(xp: Any, compute: Compute) -> Compute:
    def route(x: Any, *others: Any, **attrs: Any) -> Any:
        if "int" in str(x.dtype) or "bool" in str(x.dtype):
            x, *rest = (t if t is None else cast(xp, t, xp.float64) for t in (x, *others))
            return compute(x, *rest, **attrs)
        return in_float32(xp, compute)(x, *others, **attrs)

    return route


def normalize(xp: Any, x: Any, *, p: float, axis: Any, eps: float) -> Any:
    need(len(x.shape))
    over, unit = axes(axis), 1
    if 1 <= p < math.inf and is_float(x):
        unit = magnitude(xp, x, over, least=eps)
        x = x / unit
    sizes = xp.abs(x)
    if math.isinf(p):
        norms = (xp.max if p > 0 else xp.min)(sizes, axis=over, keepdims=True)
    elif p == 0:
        norms = xp.sum(xp.astype(x != 0, x.dtype), axis=over, keepdims=True)
    elif p == 2:
        norms = xp.sqrt(xp.sum(x * x, axis=over, keepdims=True))
    else:
        norms = xp.sum(sizes**p, axis=over, keepdims=True) ** (1 / p)
    return x / xp.maximum(norms, eps / unit)


def add_rms_norm(xp: Any, x1: Any, x2: Any, weight: Any, *, eps: float) -> Any:
    need(x1.shape == x2.shape and is_float(x1))
    total, over = x1 + x2, trailing_axes(x1, None, weight)
    # The second output is specified in float32, so the statistics have to be.
    wide = cast(xp, total, xp.float64 if "float64" in str(total.dtype) else xp.float32)
    unit = magnitude(xp, wide, over, least=math.sqrt(abs(eps)))
    wide = wide / unit
    scale = 1 / xp.sqrt(xp.mean(wide * wide, axis=over, keepdims=True) + eps / unit / unit)
    return cast(xp, wide * scale, total.dtype) * weight, scale / unit, total
