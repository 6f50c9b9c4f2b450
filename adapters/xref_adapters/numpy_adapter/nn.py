"""NumPy's routes for activations, losses, layers and optimizer steps."""

import math
from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import axes
from xref_adapters.common.nn import activation
from xref_adapters.common.nn.attention import attention, rotary_embedding
from xref_adapters.common.nn.convolution import convolutions
from xref_adapters.common.nn.embedding import embedding_reductions, one_hot
from xref_adapters.common.nn.interpolation import interpolations
from xref_adapters.common.nn.loss import checked_pick, class_losses, elementwise_losses
from xref_adapters.common.nn.normalization import Norms
from xref_adapters.common.nn.optimizer import optimizers
from xref_adapters.common.nn.pooling import RANKS, poolings
from xref_adapters.common.nn.windows import Pooling, has_channels_last, in_layout, window_table
from xref_adapters.common.stability import in_float32
from xref_adapters.common.wrappers import as_composites
from xref_adapters.numpy_adapter.casting import floating
from xref_adapters.numpy_adapter.indexing import constant, reduce_rows
from xref_adapters.numpy_adapter.linalg import matmul_in_dtype
from xref_adapters.numpy_adapter.scipy_special import (
    from_scipy,
    in_own_dtype,
    scipy_route,
    scipy_special,
)

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_erfc = from_scipy("erfc")


@in_own_dtype
def _sigmoid(x: Any) -> Any:
    x = floating(x)
    left = x.real < 0
    decay = np.exp(np.where(left, x, -x))
    return np.where(left, decay, 1) / (1 + decay)


def _softplus(x: Any) -> Any:
    return np.logaddexp(floating(x), 0)


@in_own_dtype
def _gelu(x: Any, *, approximate: str) -> Any:
    x = floating(x)
    if approximate == "tanh":
        return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return 0.5 * x * _erfc(-x / math.sqrt(2))


def _relu(x: Any) -> Any:
    return np.maximum(x, np.zeros((), x.dtype))


def _shifted(x: Any, axis: int, sign: int = 1) -> Any:
    x = floating(x) if sign > 0 else -floating(x)
    return x - np.max(x, axis, keepdims=True) if x.size else x


def _softmax(x: Any, *, axis: int, sign: int = 1) -> Any:
    weights = np.exp(_shifted(x, axis, sign))
    return weights / np.sum(weights, axis, keepdims=True)


def _log_softmax(x: Any, *, axis: int) -> Any:
    if not x.ndim and axis in (0, -1):
        return _log_softmax(x.reshape(1), axis=axis).reshape(())
    shifted = _shifted(x, axis)
    if not x.size:
        return shifted - np.sum(shifted, axis, keepdims=True)
    # The largest weight is 1, and is kept out of the sum so that a small rest survives.
    weights = np.exp(shifted)
    first = np.argmax(shifted, axis, keepdims=True)
    np.put_along_axis(weights, first, np.take_along_axis(shifted, first, axis), axis)
    return shifted - np.log1p(np.sum(weights, axis, keepdims=True))


def _log_shares(logits: Any) -> Any:
    shifted = logits - np.max(logits, -1, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), -1, keepdims=True))


def _add_at(values: Any, places: Any, size: int) -> Any:
    totals = np.zeros((size, *values.shape[1:]), values.dtype)
    np.add.at(totals, places, values)
    return totals


def _spread_average(rank: int, grad: Any, x: Any, *, data_format: str, **attrs: Any) -> Any:
    sizes = x.shape[-rank - 1 : -1] if has_channels_last(data_format, rank) else x.shape[-rank:]

    def spread(
        grad: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any
    ) -> Any:
        pooling = Pooling(sizes, **geometry)
        divisors = pooling.divisors(count_include_pad, divisor_override)
        need(grad.shape[2:] == divisors.shape)
        padded = [size + sum(pair) for size, pair in zip(sizes, pooling.margins, strict=True)]
        table = window_table(padded, pooling.kernel, pooling.stride, [1] * rank)
        totals: Any = np.zeros((*grad.shape[:2], math.prod(padded)), grad.dtype)
        places: Any = (..., table)
        np.add.at(totals, places, (grad / divisors.astype(grad.dtype))[..., None])
        inside = (slice(pad, pad + size) for pad, size in zip(pooling.padding, sizes, strict=True))
        return totals.reshape(*grad.shape[:2], *padded)[(..., *inside)]

    return in_layout(np, rank, spread)(grad, data_format=data_format, **attrs)


def _attention_weights(x: Any) -> Any:
    if not x.size:
        return x
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


_SMOOTH = activation.smooth_activations(np, _sigmoid, _softplus, np.expm1)
_ACTIVATIONS: dict[str, Compute] = {
    **_SMOOTH,
    "sigmoid": _sigmoid,
    "logsigmoid": lambda x: -_softplus(-floating(x)),
    "gelu": in_float32(np, _gelu),
    "softsign": lambda x: x / (1 + np.abs(floating(x))),
    "selu": lambda x: _SMOOTH["elu"](x, alpha=_SELU_ALPHA, scale=_SELU_SCALE, input_scale=1.0),
    **activation.rectifiers(np),
    "relu": _relu,
    "softmax": in_float32(np, _softmax),
    "softmin": in_float32(np, partial(_softmax, sign=-1)),
    "log_softmax": in_float32(np, _log_softmax),
    "hardmax": activation.hardmax(np),
}


BINDINGS: Bindings = {
    **{name: composite(in_own_dtype(compute)) for name, compute in _ACTIVATIONS.items()},
    **activation.gated_units(_sigmoid, lambda x: x * _sigmoid(x), _gelu, _relu),
    "logsumexp": [
        lambda x, *, axis, keepdims: np.logaddexp.reduce(x, axes(axis), keepdims=keepdims),
        scipy_route(
            lambda x, *, axis, keepdims: scipy_special().logsumexp(x, axes(axis), keepdims=keepdims)
        ),
    ],
    "logcumsumexp": activation.running_logsumexp(np, np.logaddexp.accumulate),
    **activation.OUTPUT_GRADIENTS,
    **elementwise_losses(np, lambda x: np.logaddexp(np.zeros_like(x), x)),
    **class_losses(np, _log_shares, checked_pick(np)),
    **convolutions(np, _add_at),
    **poolings(np),
    **{
        f"avg_pool{rank}d_backward": composite(partial(_spread_average, rank), "it has no autodiff")
        for rank in RANKS
    },
    **interpolations(np),
    **Norms(np, lambda x, y: x / np.sqrt(y)).routes(),
    "scaled_dot_product_attention": attention(np, matmul_in_dtype, _attention_weights),
    "rotary_embedding": rotary_embedding(np, np.take),
    **as_composites(embedding_reductions(np, reduce_rows)),
    "embedding": composite(lambda weight, indices: np.take(weight, indices, 0)),
    "one_hot": composite(partial(one_hot, np, constant)),
    **optimizers(np),
}
