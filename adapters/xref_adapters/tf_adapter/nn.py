"""TensorFlow's routes for activations, losses, layers and optimizer steps."""

import math
from functools import partial
from typing import Any

import ml_dtypes
import tensorflow as tf

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.attributes import from_front, per_axis
from xref_adapters.common.nn import activation
from xref_adapters.common.nn.attention import attention, rotary_embedding
from xref_adapters.common.nn.convolution import Transposition, convolutions, in_batches
from xref_adapters.common.nn.embedding import class_count, embedding_reductions
from xref_adapters.common.nn.interpolation import Resizing, interpolations, of_any_rank
from xref_adapters.common.nn.loss import class_losses, elementwise_losses, fitting, reduced
from xref_adapters.common.nn.normalization import Norms, on_channels
from xref_adapters.common.nn.optimizer import need_valid, optimizers
from xref_adapters.common.nn.pooling import RANKS, poolings
from xref_adapters.common.nn.windows import convolution_margins, in_layout
from xref_adapters.common.stability import in_float32
from xref_adapters.common.wrappers import as_composites, native_first, native_if, only_with, own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.indexing import reduce_rows
from xref_adapters.tf_adapter.wrappers import eagerly


def _gelu(x: Any, *, approximate: str) -> Any:
    return tf.nn.gelu(x, approximate == "tanh")


def _softmin(x: Any, *, axis: int) -> Any:
    need(len(x.shape))
    return tf.nn.softmax(-x, axis)


def _unbroadcast(kernel: Compute) -> Compute:
    def compute(y: Any, dy: Any) -> Any:
        need(y.shape == dy.shape)
        return kernel(y=y, dy=dy)

    return compute


_NATIVE_GRADIENTS = {
    "tanh_grad": _unbroadcast(tf.raw_ops.TanhGrad),
    "sigmoid_grad": _unbroadcast(tf.raw_ops.SigmoidGrad),
    "sqrt_grad": _unbroadcast(tf.raw_ops.SqrtGrad),
    "rsqrt_grad": _unbroadcast(tf.raw_ops.RsqrtGrad),
    "reciprocal_grad": _unbroadcast(tf.raw_ops.ReciprocalGrad),
}


def _with_logits(x: Any, target: Any, weight: Any, pos_weight: Any, *, reduction: str) -> Any:
    fitting(x, target, weight, pos_weight)
    if pos_weight is None:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(target, x)
    else:
        losses = tf.nn.weighted_cross_entropy_with_logits(target, x, pos_weight)
    return reduced(xp, losses if weight is None else losses * weight, reduction)


def _log_poisson(x: Any, target: Any, *, log_input: bool, full: bool, **attrs: Any) -> Any:
    need(log_input and attrs["reduction"] == "none" and x.shape == target.shape)
    return tf.nn.log_poisson_loss(target, x, full)


def _pick(scores: Any, classes: Any) -> Any:
    rows = tf.reshape(scores, [-1, scores.shape[-1]])
    return tf.reshape(tf.gather(rows, tf.reshape(classes, [-1]), batch_dims=1), classes.shape)


def _window_sizes(rank: int, *attributes: Any) -> list[list[int]]:
    """Kernel sizes, strides or dilations, each for all the axes of a channels-last batch."""
    sizes = [per_axis(attribute, rank) for attribute in attributes]
    need(all(len(spatial) == rank for spatial in sizes))  # it would read another length otherwise
    return [[1, *spatial, 1] for spatial in sizes]


def _convolve(
    function: Compute,
    x: Any,
    weight: Any,
    bias: Any,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Any:
    kernel, rank = weight.shape.as_list()[2:], x.shape.rank - 2
    steps, gaps = _window_sizes(rank, stride, dilation)
    need(len(kernel) == rank and (padding != "same" or set(steps) == {1}))
    need(x.shape[-1] == weight.shape[1] * groups)  # TensorFlow takes the groups from the shapes
    padded = tf.pad(x, [(0, 0), *convolution_margins(padding, kernel, dilation), (0, 0)])
    filters = tf.transpose(weight, [*range(2, rank + 2), 1, 0])
    result = function(padded, filters, steps, "VALID", dilations=gaps)
    return result if bias is None else tf.nn.bias_add(result, bias)


def _transposed(
    function: Compute, x: Any, weight: Any, bias: Any, *, groups: int, **geometry: Any
) -> Any:
    need(groups == 1)
    (batch, *sizes, channels), rank = x.shape, x.shape.rank - 2
    way = Transposition([batch, channels, *sizes], weight.shape, groups, **geometry)
    whole = [size + sum(pair) for size, pair in zip(way.sizes, way.margins, strict=True)]
    filters = tf.transpose(weight, [*range(2, rank + 2), 1, 0])
    steps, gaps = _window_sizes(rank, way.stride, way.dilation)
    result = function(x, filters, [batch, *whole, weight.shape[1]], steps, "VALID", dilations=gaps)
    result = tf.pad(result, [(0, 0), *((0, max(-after, 0)) for _, after in way.margins), (0, 0)])
    result = tf.slice(result, [0, *(before for before, _ in way.margins), 0], [-1, *way.sizes, -1])
    return result if bias is None else tf.nn.bias_add(result, bias)


def _patches(x: Any, *, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    window, steps, gaps = _window_sizes(2, kernel_size, stride, dilation)
    margins = convolution_margins(padding, window[1:-1], dilation)
    padded = tf.pad(tf.transpose(x, [0, 2, 3, 1]), [(0, 0), *margins, (0, 0)])
    patches = tf.image.extract_patches(padded, window, steps, gaps, "VALID")
    batch, height, width, rows = patches.shape
    taps = tf.reshape(patches, [batch, height * width, window[1] * window[2], x.shape[1]])
    return tf.reshape(tf.transpose(taps, [0, 3, 2, 1]), [batch, rows, height * width])


_NATIVE_CONVOLUTIONS = {
    **{
        f"conv{rank}d": in_layout(xp, rank, partial(_convolve, function), last=True)
        for rank, function in enumerate((tf.nn.conv1d, tf.nn.conv2d, tf.nn.conv3d), start=1)
    },
    **{
        f"conv_transpose{rank}d": in_layout(xp, rank, partial(_transposed, function), last=True)
        for rank, function in enumerate(
            (tf.nn.conv1d_transpose, tf.nn.conv2d_transpose, tf.nn.conv3d_transpose), start=1
        )
    },
    "unfold": in_batches(xp, 2, _patches),
}


def _pool_geometry(
    x: Any, *, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, dilation: Any = 1
) -> tuple[list[int], list[int], Any]:
    """The window, the strides and the padding, as its pooling functions take them."""
    stride = kernel_size if stride in (None, []) else stride
    window, steps, margins, gaps = _window_sizes(
        x.shape.rank - 2, kernel_size, stride, padding, dilation
    )
    need(set(gaps) == {1} and not ceil_mode)
    pairs = [[margin, margin] for margin in (0, *margins[1:-1], 0)]
    return window, steps, pairs if any(margins[1:-1]) else "VALID"


def _unpadded(pool: Compute, x: Any, **geometry: Any) -> Any:
    window, steps, padding = _pool_geometry(x, **geometry)
    need(padding == "VALID")
    return pool(x, window, steps, padding)


def _avg_pool(x: Any, *, count_include_pad: bool, divisor_override: Any, **geometry: Any) -> Any:
    need(divisor_override is None)
    pool = {3: tf.nn.avg_pool1d, 4: tf.nn.avg_pool2d, 5: tf.nn.avg_pool3d}[x.shape.rank]
    return _unpadded(pool, x, **geometry)


def _max_pool(x: Any, **geometry: Any) -> Any:
    if x.shape.rank == 5:
        return _unpadded(tf.nn.max_pool3d, x, **geometry)
    pool = tf.nn.max_pool1d if x.shape.rank == 3 else tf.nn.max_pool2d
    return pool(x, *_pool_geometry(x, **geometry))


def _max_pool_with_indices(x: Any, **geometry: Any) -> Any:
    values, indices = _unpadded(tf.nn.max_pool_with_argmax, x, **geometry)
    return values, indices // x.shape[-1]  # its indices count through the channels too


_NATIVE_POOLINGS = {
    **{f"avg_pool{rank}d": in_layout(xp, rank, _avg_pool, last=True) for rank in RANKS},
    **{f"max_pool{rank}d": in_layout(xp, rank, _max_pool, last=True) for rank in RANKS},
    "max_pool2d_with_indices": in_layout(xp, 2, _max_pool_with_indices, last=True),
}


def _resize(x: Any, **attrs: Any) -> Any:
    way = Resizing(x.shape[1:-1], **attrs)
    need(x.shape.rank == 4 and way.follows_sizes)
    if way.mode.startswith("nearest"):
        centred = way.mode == "nearest-exact"
        return tf.raw_ops.ResizeNearestNeighbor(
            images=x, size=way.counts, half_pixel_centers=centred
        )
    # Its result is float32 by definition, and its bicubic is another function.
    need(way.mode == "bilinear" and x.dtype.is_floating and x.dtype != tf.float64)
    resized = tf.raw_ops.ResizeBilinear(
        images=x,
        size=way.counts,
        align_corners=way.align_corners,
        half_pixel_centers=not way.align_corners,
    )
    return tf.cast(resized, x.dtype)


def _batch_norm(
    x: Any, mean: Any, var: Any, weight: Any, bias: Any, *, training: bool, eps: float, **_: Any
) -> Any:
    need(not training and mean is not None and var is not None and x.shape.rank > 1)
    need(all(t is None or t.shape == x.shape[-1:] for t in (mean, var, weight, bias)))
    return tf.nn.batch_normalization(x, mean, var, bias, weight, eps)


def _normalize(x: Any, *, p: float, axis: Any, eps: float) -> Any:
    need(p == 2 and eps >= 0 and x.dtype.is_floating)
    # It bounds the sum of squares, so the dtype must hold the square of any eps that it holds.
    form = ml_dtypes.finfo(x.dtype.as_numpy_dtype)
    need(eps < float(form.smallest_subnormal) or float(form.tiny) <= eps * eps <= float(form.max))
    return tf.math.l2_normalize(x, axis, epsilon=eps * eps)


def _local_response(x: Any, *, size: int, alpha: float, beta: float, k: float) -> Any:
    need(x.shape.rank == 4 and size % 2)
    return tf.nn.local_response_normalization(x, size // 2, k, alpha / size, beta)


_NATIVE_NORMS = {
    "batch_norm": on_channels(xp, _batch_norm, last=True),
    "normalize": _normalize,
    "local_response_norm": on_channels(xp, _local_response, last=True),
}


_ROTARY = rotary_embedding(xp, xp.take).compute


def _rotary_embedding(x: Any, cos: Any, sin: Any, position_ids: Any, **attrs: Any) -> Any:
    compute = _ROTARY if position_ids is None else eagerly(_ROTARY)
    return compute(x, cos, sin, position_ids, **attrs)


def _one_hot(
    indices: Any, *, num_classes: int, axis: int, on_value: float, off_value: float, dtype: str
) -> Any:
    need(num_classes != -1 or tf.executing_eagerly())
    values = xp.asarray(on_value, dtype), xp.asarray(off_value, dtype)
    axis = from_front(axis, len(indices.shape) + 1)
    return tf.one_hot(indices, class_count(indices, num_classes), *values, axis)


def _applied(apply: Compute, updated: dict[str, Any], **arguments: Any) -> list[Any]:
    """Runs a raw op on variables that hold the tensors which it updates."""
    variables = {name: tf.Variable(tensor) for name, tensor in updated.items()}
    for name, value in arguments.items():
        if isinstance(value, float):
            arguments[name] = xp.asarray(value, updated["var"].dtype)
    apply(**{name: variable.handle for name, variable in variables.items()}, **arguments)
    return [variable.value() for variable in variables.values()]


def _need_plain(*tensors: Any, weight_decay: float, maximize: bool, **attrs: Any) -> None:
    need_valid(*tensors, **attrs)
    need(not weight_decay and not maximize)


def _sgd(param: Any, grad: Any, buffer: Any, *, lr: float, **attrs: Any) -> Any:
    _need_plain(param, grad, buffer, lr=lr, **attrs)
    if buffer is None and not attrs["momentum"]:
        return _applied(
            tf.raw_ops.ResourceApplyGradientDescent, {"var": param}, alpha=lr, delta=grad
        )
    need(buffer is not None and attrs["momentum"] and not attrs["dampening"])
    return _applied(
        tf.raw_ops.ResourceApplyMomentum,
        {"var": param, "accum": buffer},
        lr=lr,
        grad=grad,
        momentum=attrs["momentum"],
        use_nesterov=attrs["nesterov"],
    )


def _adam(param: Any, grad: Any, mean: Any, squares: Any, peak: Any, **attrs: Any) -> Any:
    _need_plain(param, grad, mean, squares, peak, **attrs)
    # It takes the betas in the dtype, and 0.999 is 1 in bfloat16.
    need(param.dtype.size >= 4 and max(attrs["beta1"], attrs["beta2"]) <= 1 - 2**-24)
    apply, updated = tf.raw_ops.ResourceApplyAdam, {"var": param, "m": mean, "v": squares}
    if peak is not None:
        apply, updated = tf.raw_ops.ResourceApplyAdamWithAmsgrad, {**updated, "vhat": peak}
    beta1_power, beta2_power = (attrs[name] ** attrs["step"] for name in ("beta1", "beta2"))
    return _applied(
        apply,
        updated,
        beta1_power=beta1_power,
        beta2_power=beta2_power,
        epsilon=attrs["eps"] * math.sqrt(1 - beta2_power),  # it is added before the correction
        grad=grad,
        **{name: attrs[name] for name in ("lr", "beta1", "beta2")},
    )


def _adagrad(param: Any, grad: Any, total: Any, **attrs: Any) -> Any:
    _need_plain(param, grad, total, **attrs)
    need(not attrs["lr_decay"])
    apply, updated = tf.raw_ops.ResourceApplyAdagradV2, {"var": param, "accum": total}
    return _applied(apply, updated, lr=attrs["lr"], epsilon=attrs["eps"], grad=grad)


_NATIVE_OPTIMIZERS = {
    "sgd_step": eagerly(_sgd),
    "adam_step": eagerly(_adam),
    "adagrad_step": eagerly(_adagrad),
}


_SMOOTH = activation.smooth_activations(xp, tf.sigmoid, tf.nn.softplus, tf.math.expm1)
_RECTIFIERS = activation.rectifiers(xp)
_NORMS = Norms(xp, lambda x, y: x * tf.math.rsqrt(y))
_EMBEDDING_REDUCTIONS = embedding_reductions(xp, reduce_rows)


BINDINGS: Bindings = {
    **as_composites(_SMOOTH),
    "sigmoid": tf.sigmoid,
    "softplus": [
        only_with(tf.nn.softplus, beta=1, threshold=20),
        composite(_SMOOTH["softplus"], "its softplus has no attributes"),
    ],
    "logsigmoid": tf.math.log_sigmoid,
    # A Python beta would pass through float32.
    "silu": lambda x, *, beta: tf.nn.silu(x, xp.asarray(beta, x.dtype)),
    "gelu": _gelu,
    **own(tf.nn, "softsign selu"),
    "elu": [
        only_with(tf.nn.elu, alpha=1, scale=1, input_scale=1),
        composite(_SMOOTH["elu"], "its elu has no attributes"),
    ],
    **as_composites(_RECTIFIERS),
    **own(tf.nn, "relu relu6"),
    "leaky_relu": [
        lambda x, *, negative_slope: tf.nn.leaky_relu(x, negative_slope),
        composite(_RECTIFIERS["leaky_relu"], "its own holds the slope in float32"),
    ],
    **activation.gated_units(tf.sigmoid, tf.nn.silu, _gelu, tf.nn.relu),
    **own(tf.nn, "softmax log_softmax"),
    "softmin": composite(in_float32(xp, _softmin)),
    "hardmax": composite(activation.hardmax(xp)),
    "logsumexp": tf.reduce_logsumexp,
    "logcumsumexp": tf.math.cumulative_logsumexp,
    **native_first(_NATIVE_GRADIENTS, activation.OUTPUT_GRADIENTS),
    **native_first({"poisson_nll_loss": _log_poisson}, elementwise_losses(xp, tf.nn.softplus)),
    "binary_cross_entropy_with_logits": native_if(
        lambda x, target, weight, pos_weight, *, reduction: weight is None and reduction == "none",
        _with_logits,
        "its own neither weights nor reduces",
        in_float32(xp, _with_logits),
    ),
    "l2_loss": tf.nn.l2_loss,
    **class_losses(xp, tf.nn.log_softmax, _pick),
    "softmax_cross_entropy_with_logits": lambda logits, labels: (
        tf.nn.softmax_cross_entropy_with_logits(labels, logits)
    ),
    "sparse_softmax_cross_entropy_with_logits": lambda logits, labels: (
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    ),
    **native_first(_NATIVE_CONVOLUTIONS, convolutions(xp, tf.math.unsorted_segment_sum)),
    **native_first(_NATIVE_POOLINGS, poolings(xp)),
    **native_first({"interpolate": of_any_rank(xp, _resize, last=True)}, interpolations(xp)),
    **native_first(_NATIVE_NORMS, _NORMS.routes()),
    "scaled_dot_product_attention": attention(xp, tf.matmul, tf.nn.softmax),
    "rotary_embedding": composite(_rotary_embedding),
    **{name: composite(eagerly(compute)) for name, compute in _EMBEDDING_REDUCTIONS.items()},
    "embedding": tf.nn.embedding_lookup,
    "one_hot": _one_hot,
    **native_first(_NATIVE_OPTIMIZERS, optimizers(xp)),
}
