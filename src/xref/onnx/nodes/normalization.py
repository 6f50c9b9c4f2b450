"""Normalisation."""

from typing import Any

import numpy as np
import onnx

from xref.base.arrays import Array
from xref.onnx.steps import Result, Tensor, Translations, cast, only, plus, run, several

_FLOAT = 1  # ONNX's number for float32


def _check_stash(x: Tensor, stash_type: int) -> None:
    stash = onnx.helper.tensor_dtype_to_np_dtype(stash_type)
    only(stash == x.dtype or stash.itemsize > x.dtype.itemsize, "its stash_type is narrower than x")


def _batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    var: Array,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> list[Result]:
    attrs = {"eps": epsilon, "momentum": 1 - momentum, "training": bool(training_mode)}
    outputs = several(3 if training_mode else 1, "batch_norm", x, mean, var, scale, bias, **attrs)
    return outputs[:2]  # ONNX's running variance divides by n


def _affine(op: str, x: Tensor, axis: int, eps: float, *affine: Array | None) -> Tensor:
    """ONNX lets the scale and the bias broadcast, and have another dtype than x."""
    shape = x.shape[axis:]
    if all(y is None or (y.shape, y.dtype) == (shape, x.dtype) for y in affine):
        return run(op, x, *affine, normalized_shape=[*shape], eps=eps)
    scale, bias = (*affine, None)[:2]
    assert scale is not None
    normalized = cast(run(op, x, normalized_shape=[*shape], eps=eps), scale.dtype)
    return plus(run("multiply", normalized, scale), bias)


def _statistic(x: Tensor, axis: int, op: str) -> Result:
    return run(op, x, axis=[*range(axis % x.ndim, x.ndim)], keepdims=True)


def layer_norm(
    x: Tensor,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> list[Tensor | None]:
    _check_stash(x, stash_type)
    y = _affine("layer_norm", x, axis, epsilon, scale, bias)
    x = cast(x, onnx.helper.tensor_dtype_to_np_dtype(stash_type))
    deviation = run("add_scalar", _statistic(x, axis, "var"), value=epsilon)
    return [y, _statistic(x, axis, "mean"), run("rsqrt", deviation)]


def rms_norm(
    x: Tensor, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = _FLOAT
) -> Tensor:
    _check_stash(x, stash_type)
    return _affine("rms_norm", x, axis, epsilon, scale)


def _group_norm(x: Array, *affine: Array, stash_type: int = _FLOAT, **attrs: Any) -> Result:
    _check_stash(x, stash_type)
    return run("group_norm", x, *affine, **attrs)


def _standardized(x: Array, *, axes: Any = (0, 2, 3), epsilon: float = 1e-9) -> Result:
    """Its epsilon is added to the deviation, and not to the variance."""
    mean, deviation = (run(op, x, axis=[*axes], keepdims=True) for op in ("mean", "std"))
    return run("divide", run("subtract", x, mean), run("add_scalar", deviation, value=epsilon))


def _lp_norm(x: Array, *, axis: int = -1, p: int = 2) -> Result:
    """It has no epsilon, and leaves a vector of zeros as it is."""
    least = np.abs(x.astype(np.float64))[x != 0].min(initial=1)
    return run("normalize", x, axis=axis, p=p, eps=min(float(least), 1e-12))


NODES: Translations = {
    "BatchNormalization": _batch_norm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": lambda *inputs, epsilon: run("instance_norm", *inputs, eps=epsilon),
    "LRN": lambda x, bias, **attrs: run("local_response_norm", x, k=bias, **attrs),
    "LayerNormalization": layer_norm,
    "LpNormalization": _lp_norm,
    "MeanVarianceNormalization": _standardized,
    "RMSNormalization": rms_norm,
    "SimplifiedLayerNormalization": rms_norm,  # ONNX Runtime's own, though in ONNX's domain
}
