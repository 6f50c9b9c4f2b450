"""The nodes that ONNX Runtime's optimisers make of several, apart from attention."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.onnx.nodes import activations
from xref.onnx.nodes.linalg import gemm
from xref.onnx.nodes.normalization import layer_norm, rms_norm
from xref.onnx.nodes.spatial import conv
from xref.onnx.steps import Result, Tensor, Translations, only, plus, run

_EPSILON = float(np.float32(1e-12))


def _activated(x: Tensor, activation: str, parameters: Sequence[float]) -> Any:
    if not activation:
        return x
    if activation == "Clip":
        return run("clip", x, min=parameters[0], max=parameters[1])
    if activation == "Tanh":
        return run("tanh", x)
    names = {"LeakyRelu": ["alpha"], "HardSigmoid": ["alpha", "beta"], "Relu": [], "Sigmoid": []}
    only(activation in names, f"xref does not know its activation {activation}")
    return activations.NODES[activation](
        x, **dict(zip(names[activation], parameters, strict=False))
    )


def _conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    z: Array | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **attrs: Any,
) -> Any:
    return _activated(plus(conv(x, w, b, **attrs), z), activation, activation_params)


def _gemm(*inputs: Array, activation: str = "", **attrs: Any) -> Any:
    names = ("activation_alpha", "activation_beta")
    parameters = [attrs.pop(name) for name in names if name in attrs]
    return _activated(gemm(*inputs, **attrs), activation, parameters)


def _matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Result:
    def arranged(x: Array, is_transposed: int, has_batch_inside: int) -> Array:
        x = np.moveaxis(x, 0, -2) if has_batch_inside else x
        return x.swapaxes(-1, -2) if is_transposed and x.ndim > 1 else x

    product = run("matmul", arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return product if alpha == 1 else run("multiply_scalar", product, value=alpha)


def _skip_layer_norm(
    x: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float = _EPSILON,
) -> list[Tensor | None]:
    total = plus(plus(x, skip), bias)
    return [layer_norm(total, gamma, beta, epsilon=epsilon)[0], None, None, total]


def _skip_rms_norm(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float = _EPSILON
) -> list[Tensor | None]:
    total = plus(plus(x, skip), bias)
    return [rms_norm(total, gamma, epsilon=epsilon), None, None, total]


def _embed_layer_norm(
    tokens: Array,
    segments: Array | None,
    of_words: Array,
    of_positions: Array,
    of_segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None = None,
    positions: Array | None = None,
    *,
    epsilon: float = _EPSILON,
    mask_index_type: int = 1,
) -> list[Tensor | None]:
    places = np.arange(tokens.shape[1]) if positions is None else positions
    total = plus(of_words[tokens], of_positions[places])
    total = plus(total, None if segments is None or of_segments is None else of_segments[segments])
    lengths = None if mask is None or not mask_index_type else (mask == 1).sum(1, np.int32)
    return [layer_norm(total, gamma, beta, epsilon=epsilon)[0], lengths, total]


_OWN: Translations = {
    "BiasGelu": lambda x, bias: run("gelu", plus(x, bias)),
    "EmbedLayerNormalization": _embed_layer_norm,
    "FastGelu": lambda x, bias=None: run("gelu", plus(x, bias), approximate="tanh"),
    "FusedConv": _conv,
    "FusedGemm": _gemm,
    "FusedMatMul": _matmul,
    "Gelu": partial(run, "gelu"),
    "QuickGelu": lambda x, alpha=1.702: run("silu", x, beta=alpha),
    "SkipLayerNormalization": _skip_layer_norm,
    "SkipSimplifiedLayerNormalization": _skip_rms_norm,
}
NODES: Translations = {f"com.microsoft.{name}": each for name, each in _OWN.items()}
