"""Routes through an `fft` namespace that takes NumPy's arguments in NumPy's order."""

from typing import Any

from xref.adapter import Bindings, Compute
from xref_adapters.common import attributes


def _along_an_axis(transform: Compute) -> Compute:
    return lambda x, *, n, axis, norm: transform(x, n, axis, norm)


def _over_axes(transform: Compute, usual: tuple[int, ...] | None = None) -> Compute:
    return lambda x, *, s, axes, norm: transform(x, s, usual if axes is None else axes, norm)


def _shifting(shift: Compute) -> Compute:
    return lambda x, *, axes: shift(x, attributes.axes(axes))


def transforms(fft: Any) -> Bindings:
    fast = ("fft", "ifft", "rfft", "irfft")
    return {
        **{name: _along_an_axis(getattr(fft, name)) for name in (*fast, "hfft", "ihfft")},
        **{f"{name}n": _over_axes(getattr(fft, f"{name}n")) for name in fast},
        **{f"{name}2": _over_axes(getattr(fft, f"{name}2"), (-2, -1)) for name in fast},
        "fftshift": _shifting(fft.fftshift),
        "ifftshift": _shifting(fft.ifftshift),
    }
