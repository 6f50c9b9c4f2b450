"""tf.signal transforms the last one to three axes, and only the inverse divides."""

from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.tf_adapter import xp

_KERNELS: Mapping[str, tuple[Compute, ...]] = {
    "fft": (tf.signal.fft, tf.signal.fft2d, tf.signal.fft3d),
    "ifft": (tf.signal.ifft, tf.signal.ifft2d, tf.signal.ifft3d),
    "rfft": (tf.signal.rfft, tf.signal.rfft2d, tf.signal.rfft3d),
    "irfft": (tf.signal.irfft, tf.signal.irfft2d, tf.signal.irfft3d),
}
_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _lengths(kind: str, x: Any, s: Any, axes: Any) -> dict[int, int]:
    """The length of the full sequence along each transformed axis."""
    rank = x.shape.rank
    axes = range(-(rank if s is None else len(s)), 0) if axes is None else axes
    need(axes and all(-rank <= axis < rank for axis in axes))
    lengths = [x.shape[axis] for axis in axes]
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if s is not None:
        need(len(s) == len(axes))
        lengths = [usual if n == -1 else n for usual, n in zip(lengths, s, strict=True)]
    by_axis = {axis % rank: n for axis, n in zip(axes, lengths, strict=True)}
    need(len(by_axis) == len(axes) and min(lengths) > 0)
    return by_axis


def _has_kernel(kind: str, x: Any, lengths: dict[int, int], norm: str) -> bool:
    last = list(range(x.shape.rank - len(lengths), x.shape.rank))
    whole = "r" in kind or all(x.shape[axis] == n for axis, n in lengths.items())
    return len(lengths) <= 3 and list(lengths) == last and whole and norm == "backward"


def _by_kernel(kind: str, x: Any, sizes: list[int]) -> Any:
    kernel = _KERNELS[kind][len(sizes) - 1]
    if kind != "rfft" and x.dtype.is_floating:  # it would cast float64 to complex64
        x = tf.complex(x, tf.zeros_like(x))
    return kernel(x, sizes) if "r" in kind else kernel(x)


def _native(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    lengths = _lengths(kind, x, s, axes)
    need(_has_kernel(kind, x, lengths, norm))
    return _by_kernel(kind, x, list(lengths.values()))


def _along(kind: str, x: Any, axis: int, n: int) -> Any:
    x = xp.moveaxis(x, axis, -1)
    if "r" not in kind:
        x = x[..., :n]
        x = tf.concat([x, tf.zeros([*x.shape[:-1], n - x.shape[-1]], x.dtype)], -1)
    return xp.moveaxis(_by_kernel(kind, x, [n]), -1, axis)


def _axis_by_axis(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    lengths = _lengths(kind, x, s, axes)
    *others, last = lengths
    for axis in [*others, last] if kind == "irfft" else [last, *others]:
        x = _along(kind if axis == last else kind.replace("r", ""), x, axis, lengths[axis])
    power = {"backward": 0, "ortho": 0.5, "forward": 1}[norm] * (1 if kind[0] == "i" else -1)
    return x * prod(lengths.values()) ** power if power else x


def _composed(kind: str, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    need(not _has_kernel(kind, x, _lengths(kind, x, s, axes), norm))
    return _axis_by_axis(kind, x, s=s, axes=axes, norm=norm)


def _of_an_axis(compute: Compute, x: Any, *, n: int | None, axis: int, norm: str) -> Any:
    need(n != -1)
    return compute(x, s=None if n is None else [n], axes=[axis], norm=norm)


def _of_a_plane(compute: Compute, x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return compute(x, s=s, axes=[-2, -1] if axes is None else axes, norm=norm)


def _routes(kind: str, form: Compute | None = None) -> list[Compute | Route]:
    native, composed = (
        partial(form, partial(way, kind)) if form else partial(way, kind)
        for way in (_native, _composed)
    )
    return [native, composite(composed, "tf.signal has no other axes, lengths or norms")]


def _hfft(x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return _axis_by_axis("irfft", tf.math.conj(x), s=s, axes=axes, norm=_OPPOSITE[norm])


def _ihfft(x: Any, *, s: Any, axes: Any, norm: str) -> Any:
    return tf.math.conj(_axis_by_axis("rfft", x, s=s, axes=axes, norm=_OPPOSITE[norm]))


def _frequencies(cycles: Any, n: int, d: float, dtype: str) -> Any:
    need(n > 0 and tf.as_dtype(dtype).is_floating)
    # A long transform's n, and the counts, do not fit a narrow dtype.
    return tf.cast(tf.cast(cycles, tf.float64) / xp.asarray(n * d, tf.float64), dtype)


def _fftfreq(*, n: int, d: float, dtype: str) -> Any:
    return _frequencies((tf.range(n) + n // 2) % n - n // 2, n, d, dtype)


BINDINGS: Bindings = {
    **{kind: _routes(kind, _of_an_axis) for kind in _KERNELS},
    **{f"{kind}2": _routes(kind, _of_a_plane) for kind in _KERNELS},
    **{f"{kind}n": _routes(kind) for kind in _KERNELS},
    "hfft": composite(partial(_of_an_axis, _hfft)),
    "ihfft": composite(partial(_of_an_axis, _ihfft)),
    "fftshift": tf.signal.fftshift,
    "ifftshift": tf.signal.ifftshift,
    "fftfreq": composite(_fftfreq),
    "rfftfreq": composite(lambda *, n, d, dtype: _frequencies(tf.range(n // 2 + 1), n, d, dtype)),
}
