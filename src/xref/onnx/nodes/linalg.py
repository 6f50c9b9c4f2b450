"""Products and Fourier transforms."""

from functools import partial
from math import prod

import numpy as np

from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, run


def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Result:
    addend = np.zeros((), a.dtype) if c is None else c
    a, b = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a, b.T if transB else b
    if a.ndim == 2:
        return run("addmm", addend, a, b, alpha=alpha, beta=beta)
    rows, shape = a.reshape(prod(a.shape[:-1]), a.shape[-1]), (*a.shape[:-1], b.shape[1])
    addend = np.broadcast_to(addend, shape).reshape(len(rows), b.shape[1])
    return run("addmm", addend, rows, b, alpha=alpha, beta=beta).reshape(shape)


def _signal(x: Array) -> Array:
    """Its last axis holds a real number, or the two parts of a complex one."""
    if x.shape[-1] == 1:
        return x[..., 0]
    wide = np.float64 if x.dtype == np.float64 else np.float32
    return np.ascontiguousarray(x, wide).view(np.result_type(wide, np.complex64))[..., 0]


def _in_parts(x: Result, dtype: str) -> Tensor:
    is_complex = x.dtype.kind == "c"
    parts = (
        run("stack", [run("real", x), run("imag", x)], axis=-1)
        if is_complex
        else x.reshape((*x.shape, 1))
    )
    return parts if parts.dtype.name == dtype else run("cast", parts, dtype=dtype)


def _dft(
    x: Array,
    length: Array | None = None,
    along: Array | None = None,
    *,
    axis: int,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    name = "i" * inverse + "r" * onesided + "fft"
    axis = (axis if along is None else along.item()) % x.ndim
    found = run(name, _signal(x), n=None if length is None else length.item(), axis=axis)
    return _in_parts(found, x.dtype.name)


def _stft(
    signal: Array,
    step: Array,
    window: Array | None = None,
    length: Array | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    size = len(np.asarray(window)) if length is None else length.item()
    samples = signal if signal.ndim == 2 else _signal(signal)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size, -1)[:, :: step.item()]
    windowed = frames if window is None else run("multiply", frames, window.astype(frames.dtype))
    return _in_parts(run("rfft" if onesided else "fft", windowed), signal.dtype.name)


NODES: Translations = {
    "DFT": _dft,
    "Det": partial(run, "det"),
    "Einsum": lambda *operands, equation: run("einsum", [*operands], equation=equation),
    "Gemm": gemm,
    "MatMul": partial(run, "matmul"),
    "STFT": _stft,
}
