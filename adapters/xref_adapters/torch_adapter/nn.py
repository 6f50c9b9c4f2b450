"""PyTorch's routes for activations, losses, layers and optimizer steps."""

import math
from functools import partial
from math import copysign, inf
from typing import Any

import torch
import torch.nn.functional as F
import torch.onnx
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.attributes import named_axes, output_sizes, per_axis
from xref_adapters.common.nn import activation
from xref_adapters.common.nn.attention import rotary_embedding, visible_keys
from xref_adapters.common.nn.embedding import class_count, one_hot
from xref_adapters.common.nn.interpolation import of_any_rank
from xref_adapters.common.nn.normalization import add_rms_norm, normalized_shape_of, on_channels
from xref_adapters.common.nn.optimizer import need_valid
from xref_adapters.common.nn.pooling import RANKS
from xref_adapters.common.nn.windows import in_layout
from xref_adapters.common.stability import in_float32
from xref_adapters.common.wrappers import only_with, own
from xref_adapters.torch_adapter.casting import dtype_named, need_no_masks, or_with_long_indices
from xref_adapters.torch_adapter.indexing import constant
from xref_adapters.torch_adapter.reduction import or_along_none

_SMOOTH = activation.smooth_activations(torch, torch.sigmoid, F.softplus, torch.expm1)


def _hardmax(x: Any, *, axis: int) -> Any:
    if x.size(axis) == 0:
        return x
    return torch.zeros_like(x).scatter(axis, x.argmax(axis, keepdim=True), 1)


def _logsumexp(x: Any, *, axis: Any, keepdims: bool) -> Any:
    return torch.logsumexp(x, named_axes(axis, x.ndim), keepdims)


def _row_by_row(logits: Any, labels: Any) -> Any:
    batch = logits.shape[:-1]
    need(logits.ndim and labels.shape[: len(batch)] == batch)
    rows, targets = (x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in (logits, labels))
    return F.cross_entropy(rows, targets, reduction="none").reshape(batch)


def _with_shares(logits: Any, labels: Any) -> Any:
    need(labels.is_floating_point())  # it would take integers for classes
    return _row_by_row(logits, labels)


def _with_classes(loss: Compute) -> list[Compute | Route]:
    def route(logits: Any, labels: Any, *more: Any, **attrs: Any) -> Any:
        need(not labels.is_floating_point())  # it would take floats for shares
        return loss(logits, labels, *more, **attrs)

    return or_with_long_indices(route, 1)


def _with_pairs(function: Compute) -> Compute:
    """Unlike its convolutions, these do not repeat a list of one value."""

    def route(x: Any, **geometry: Any) -> Any:
        return function(x, **{name: per_axis(value, 2) for name, value in geometry.items()})

    return route


def _sliding(function: Compute, rank: int, x: Any, *, stride: Any, **attrs: Any) -> Any:
    return function(x, stride=[] if stride is None else stride, **attrs)


def _average_of_rows(x: Any, *, divisor_override: int | None, **attrs: Any) -> Any:
    need(divisor_override is None)
    return _sliding(F.avg_pool1d, 1, x, **attrs)


def _rows_as_images(x: Any, *, kernel_size: Any, stride: Any, padding: Any, **attrs: Any) -> Any:
    kernel = [1, *per_axis(kernel_size, 1)]
    steps = kernel if stride in (None, []) else [1, *per_axis(stride, 1)]
    return F.avg_pool2d(x[:, :, None], kernel, steps, [0, *per_axis(padding, 1)], **attrs)[:, :, 0]


def _adaptive(function: Compute, rank: int, x: Any, *, output_size: Any) -> Any:
    if isinstance(output_size, list) and len(output_size) == rank:
        output_size = output_sizes(x.shape[-rank:], output_size)
    return function(x, output_size)


def _lp(function: Compute, rank: int, x: Any, *, kernel_size: Any, **attrs: Any) -> Any:
    kernel = per_axis(kernel_size, rank)
    return function(x, kernel_size=kernel[0] if len(kernel) == 1 else kernel, **attrs)


_POOLINGS: dict[str, Compute] = {
    "avg_pool{}d": _sliding,
    "max_pool{}d": _sliding,
    "max_pool{}d_with_indices": _sliding,
    "adaptive_avg_pool{}d": _adaptive,
    "adaptive_max_pool{}d": _adaptive,
    "adaptive_max_pool{}d_with_indices": _adaptive,
    "lp_pool{}d": _lp,
}


def _interpolate(
    x: Any, *, size: Any, align_corners: bool | None, recompute_scale_factor: bool, **attrs: Any
) -> Any:
    # It would round and clamp the blend to uint8, which is another operator.
    need(x.dtype != torch.uint8 or attrs["mode"] not in ("bilinear", "bicubic"))
    # It refuses these two even when they are false or have no effect.
    recompute = recompute_scale_factor and size is None
    size = None if size is None else per_axis(size, x.ndim - 2)
    return F.interpolate(
        x, size, align_corners=align_corners or None, recompute_scale_factor=recompute, **attrs
    )


def _layer_norm(x: Any, weight: Any, bias: Any, *, normalized_shape: Any, eps: float) -> Any:
    shape = normalized_shape_of(x, normalized_shape, weight, bias)
    return F.layer_norm(x, shape, weight, bias, eps)


def _batch_norm(x: Any, mean: Any, var: Any, *affine: Any, training: bool, **attrs: Any) -> Any:
    running = [None if tensor is None else tensor.clone() for tensor in (mean, var)]
    result = F.batch_norm(x, *running, *affine, training=training, **attrs)
    return (result, *running) if training and mean is not None else result


def _group_norm(x: Any, weight: Any, bias: Any, *, num_groups: int, eps: float) -> Any:
    return F.group_norm(x, num_groups, weight, bias, eps)


def _instance_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return F.instance_norm(x, weight=weight, bias=bias, eps=eps)


def _rms_norm(x: Any, weight: Any, *, normalized_shape: Any, eps: float | None) -> Any:
    return F.rms_norm(x, normalized_shape_of(x, normalized_shape, weight), weight, eps)


def _count_of_masks(mask: Any, bias: Any, is_causal: bool | str) -> int:
    """Its own causal mask is aligned top-left, so that the other counts as one too many."""
    causal = 2 if is_causal == "bottom_right" else bool(is_causal)
    return (mask is not None) + (bias is not None) + causal


def _attention(query: Any, key: Any, value: Any, mask: Any, bias: Any, **attrs: Any) -> Any:
    need(_count_of_masks(mask, bias, attrs["is_causal"]) <= 1)
    # It has one argument for both, and tells them apart by the dtype.
    need((mask is None or mask.dtype == torch.bool) and (bias is None or bias.dtype != torch.bool))
    given = bias if mask is None else mask
    return F.scaled_dot_product_attention(query, key, value, given, **attrs)


def _with_one_mask(
    query: Any, key: Any, value: Any, mask: Any, bias: Any, *, is_causal: bool | str, **attrs: Any
) -> Any:
    need(_count_of_masks(mask, bias, is_causal) > 1 and min(query.ndim, key.ndim) >= 2)
    mask = visible_keys(torch, query, key, mask, is_causal)
    if bias is not None:
        mask = bias if mask is None else torch.where(mask, bias, -inf)
    return F.scaled_dot_product_attention(query, key, value, mask, **attrs)


def _rotary_embedding(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    need_no_masks(position_ids)
    return torch.onnx.ops.rotary_embedding(x, cos, sin, position_ids, **attrs)


_ROTATION = rotary_embedding(torch, lambda table, rows, axis: table[rows.long()])


def _rotated(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    positions = None if position_ids is None else position_ids.cpu()  # NumPy checks their range
    return _ROTATION.compute(x, cos, sin, positions, **attrs)


def _one_hot(
    indices: Any, *, num_classes: int, axis: int, on_value: float, off_value: float, dtype: str
) -> Any:
    need((on_value, off_value) == (1, 0) and copysign(1, off_value) > 0)
    encoded = F.one_hot(indices, num_classes)
    return encoded.movedim(-1, axis).to(dtype_named(dtype))


def _one_hot_by_comparison(indices: Any, *, num_classes: int, dtype: str, **attrs: Any) -> Any:
    indices = indices.long()
    count = class_count(indices.cpu(), num_classes)  # NumPy reads them
    return one_hot(torch, constant, indices, num_classes=count, dtype=dtype_named(dtype), **attrs)


def _embedding_bag(weight: Any, indices: Any, offsets: Any, weights: Any, **attrs: Any) -> Any:
    return F.embedding_bag(indices, weight, offsets, per_sample_weights=weights, **attrs)


def _dense_backward(grad: Any, indices: Any, **attrs: Any) -> Any:
    return torch.ops.aten.embedding_dense_backward(grad, indices, **attrs)


def _copies(*tensors: Any) -> list[list[Any]]:
    """Each tensor in the list that a step updates in place."""
    return [[] if tensor is None else [tensor.clone()] for tensor in tensors]


def _steps_before(step: int) -> list[Any]:
    return [torch.tensor(step - 1, dtype=torch.float64)]


def _sgd(param: Any, grad: Any, buffer: Any, **attrs: Any) -> Any:
    need_valid(param, grad, buffer, **attrs)
    params, buffers = _copies(param, buffer)
    buffers = buffers or [None]
    sgd(params, [grad], buffers, **attrs)
    return params if buffers[0] is None else [params, buffers]


def _adam(decoupled: bool, param: Any, grad: Any, *state: Any, step: int, **attrs: Any) -> Any:
    need_valid(param, grad, *state, step=step, **attrs)
    params, *states = _copies(param, *state)
    variant = {"amsgrad": state[-1] is not None, "decoupled_weight_decay": decoupled}
    adam(params, [grad], *states, _steps_before(step), **variant, **attrs)
    return [params, states]


def _adagrad(param: Any, grad: Any, total: Any, *, step: int, **attrs: Any) -> Any:
    need_valid(param, grad, total, step=step, **attrs)
    params, totals = _copies(param, total)
    adagrad(params, [grad], totals, _steps_before(step), **attrs)
    return [params, totals]


def _rmsprop(param: Any, grad: Any, *state: Any, **attrs: Any) -> Any:
    need_valid(param, grad, *state, **attrs)
    params, squares, buffers, means = _copies(param, *state)
    need(buffers or not attrs["momentum"])
    rmsprop(
        params, [grad], squares, means, buffers, _steps_before(1), centered=bool(means), **attrs
    )
    return [params, squares, buffers, means]


BINDINGS: Bindings = {
    "sigmoid": torch.sigmoid,
    **own(F, "softplus logsigmoid gelu mish softsign tanhshrink celu selu"),
    "silu": [only_with(F.silu, beta=1), composite(_SMOOTH["silu"], "its silu has no beta")],
    "quick_gelu": composite(_SMOOTH["quick_gelu"]),
    "elu": lambda x, *, alpha, scale, input_scale: torch.ops.aten.elu(x, alpha, scale, input_scale),
    "relu": torch.relu,
    **own(F, "relu6 hardtanh threshold leaky_relu prelu hardshrink softshrink hardswish"),
    "hardsigmoid": [
        only_with(F.hardsigmoid, alpha=1 / 6, beta=0.5),
        composite(
            lambda x, *, alpha, beta: torch.clamp(alpha * x + beta, 0, 1),
            "its hardsigmoid has no attributes",
        ),
    ],
    **activation.gated_units(torch.sigmoid, F.silu, F.gelu, torch.relu),
    "glu": lambda x, *, axis: F.glu(x, axis),
    "softmax": lambda x, *, axis: torch.softmax(x, axis),
    "softmin": lambda x, *, axis: F.softmin(x, axis),
    "log_softmax": lambda x, *, axis: torch.log_softmax(x, axis),
    "hardmax": composite(_hardmax),
    "logsumexp": or_along_none(_logsumexp),
    "logcumsumexp": activation.running_logsumexp(torch, torch.logcumsumexp),
    **activation.OUTPUT_GRADIENTS,
    "tanh_grad": lambda y, dy: torch.ops.aten.tanh_backward(dy, y),
    "sigmoid_grad": lambda y, dy: torch.ops.aten.sigmoid_backward(dy, y),
    **own(F, "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy kl_div"),
    **own(F, "poisson_nll_loss soft_margin_loss hinge_embedding_loss margin_ranking_loss"),
    "l2_loss": composite(in_float32(torch, lambda x: (x * (x / 2)).sum())),
    "binary_cross_entropy_with_logits": lambda x, target, weight, pos_weight, *, reduction: (
        F.binary_cross_entropy_with_logits(
            x, target, weight, reduction=reduction, pos_weight=pos_weight
        )
    ),
    "nll_loss": or_with_long_indices(F.nll_loss, 1),
    "cross_entropy": _with_classes(F.cross_entropy),
    "softmax_cross_entropy_with_logits": _with_shares,
    "sparse_softmax_cross_entropy_with_logits": _with_classes(_row_by_row),
    **{
        name: in_layout(torch, rank, getattr(F, name), needs_batch=False)
        for rank in (1, 2, 3)
        for name in (f"conv{rank}d", f"conv_transpose{rank}d")
    },
    "unfold": _with_pairs(F.unfold),
    "fold": _with_pairs(F.fold),
    **{
        name.format(rank): in_layout(
            torch, rank, partial(call, getattr(F, name.format(rank)), rank), needs_batch=False
        )
        for name, call in _POOLINGS.items()
        for rank in RANKS
    },
    "avg_pool1d": [
        in_layout(torch, 1, _average_of_rows, needs_batch=False),
        composite(in_layout(torch, 1, _rows_as_images), "only avg_pool2d has divisor_override"),
    ],
    "interpolate": of_any_rank(torch, _interpolate),
    **own(F, "grid_sample affine_grid"),
    "layer_norm": _layer_norm,
    "batch_norm": on_channels(torch, _batch_norm),
    "group_norm": on_channels(torch, _group_norm),
    "instance_norm": on_channels(torch, _instance_norm),
    "rms_norm": _rms_norm,
    "add_rms_norm": composite(partial(add_rms_norm, torch)),
    "normalize": or_along_none(lambda x, *, p, axis, eps: F.normalize(x, p, axis, eps)),
    "local_response_norm": on_channels(torch, F.local_response_norm),
    "scaled_dot_product_attention": [
        _attention,
        composite(_with_one_mask, "it takes one of a boolean mask, a floating one and is_causal"),
    ],
    "rotary_embedding": [_rotary_embedding, composite(_rotated, "its own has no gradient")],
    "embedding": or_with_long_indices(lambda weight, ids: F.embedding(ids, weight), 1),
    "embedding_dense_backward": or_with_long_indices(_dense_backward, 1),
    "embedding_bag": or_with_long_indices(_embedding_bag, 1, 2),
    "one_hot": [
        _one_hot,
        composite(
            _one_hot_by_comparison, "its one_hot has only int64 indices, and a one in each row"
        ),
    ],
    "sgd_step": _sgd,
    "adam_step": partial(_adam, False),
    "adamw_step": partial(_adam, True),
    "adagrad_step": _adagrad,
    "rmsprop_step": _rmsprop,
}
