"""Activations, losses, normalisations and attention, of `paddle.nn.functional`."""

from typing import Any

from xref.case_lines.table.common import Mapped, Rule, Rules, each, need, same_dtype, to, unary
from xref.case_lines.tensor import Tensor

_SELU = 1.0507009873554804934193349852946, 1.6732632423543772848170429916717


def layout(data_format: str) -> str:
    return "channels_last" if data_format.upper().endswith("C") else "channels_first"


def _softmax(op: str) -> Rule:
    return lambda x, axis=-1, dtype=None: to(op, same_dtype(x, dtype), axis=axis)


def _selu(x: Tensor, scale: float = _SELU[0], alpha: float = _SELU[1]) -> Mapped:
    return to("selu", x) if (scale, alpha) == _SELU else to("elu", x, alpha=alpha, scale=scale)


def _prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW") -> Mapped:
    need(weight.size == 1 or layout(data_format) == "channels_first", "with channels last")
    return to("prelu", x, weight)


def _dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Any = None,
    training: bool = True,
    *,
    mode: str = "upscale_in_train",
) -> Mapped:
    need(p == 0 or not training, "in training, where it is random")
    need(0 <= p <= 1 and isinstance(axis, int | list | tuple | None), "with this p or axis")
    if mode == "downscale_in_infer":
        return to("multiply_scalar", x, value=1 - p)
    need(mode == "upscale_in_train", "with this mode")
    return to("asarray", x)


def _embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> Mapped:
    need(padding_idx is None, "with a padding_idx, whose row it gives as zeros")
    need(max_norm is None, "with a max_norm")
    del norm_type, sparse, scale_grad_by_freq  # they are for max_norm and for the gradient
    return to("embedding", weight, x)


def _layer_norm(
    x: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
) -> Mapped:
    """Its weight and bias are flat."""
    shape = [normalized_shape] if isinstance(normalized_shape, int) else list(normalized_shape)
    size = x.reshaped(shape).size
    affine = [t.reshaped(shape) if t and t.shape == (size,) else t for t in (weight, bias)]
    return to("layer_norm", x, *affine, normalized_shape=shape, eps=epsilon)


def _batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
) -> Mapped:
    """Only its result is the case's, and not the running statistics that it updates in place."""
    del momentum
    attrs = {"eps": epsilon, "data_format": layout(data_format)}
    if not training if use_global_stats is None else use_global_stats:
        return to("batch_norm", x, running_mean, running_var, weight, bias, **attrs)
    running_mean.unused()
    running_var.unused()
    return to("batch_norm", x, None, None, weight, bias, training=True, **attrs)


def _instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
) -> Mapped:
    need(use_input_stats and layout(data_format) == "channels_first", "but in its usual form")
    need(x.ndim > 2, "without a spatial axis")
    del momentum  # it documents the running statistics as obsolete
    for running in filter(None, (running_mean, running_var)):
        running.unused()
    return to("instance_norm", x, weight, bias, eps=eps)


def _loss(op: str) -> Rule:
    return lambda input, label, reduction="mean": to(op, input, label, reduction=reduction)


def _smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    *,
    is_huber: bool = True,
) -> Mapped:
    if is_huber:
        return to("huber_loss", input, label, reduction=reduction, delta=delta)
    return to("smooth_l1_loss", input, label, reduction=reduction, beta=delta)


def _margin_ranking_loss(
    input: Tensor, other: Tensor, label: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Mapped:
    rank = max(input.ndim, other.ndim, label.ndim)
    tensors = [x.reshaped([1] * (rank - x.ndim) + [*x.shape]) for x in (input, other, label)]
    return to("margin_ranking_loss", *tensors, margin=margin, reduction=reduction)


def _cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
) -> Mapped:
    """Its classes lie last, and its labels may have that axis too."""
    need(not soft_label and not label_smoothing, "with soft labels")
    need(use_softmax and axis in (-1, input.ndim - 1), "without softmax, or along another axis")
    need(label.shape in (input.shape[:-1], (*input.shape[:-1], 1)), "with labels of this shape")
    rows = input.reshaped([label.size, input.shape[-1]])
    attrs = {"ignore_index": ignore_index, "reduction": reduction}
    return to("cross_entropy", rows, label.reshaped([label.size]), weight, **attrs)


def _sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
) -> Mapped:
    attrs = {"alpha": alpha, "gamma": gamma, "reduction": reduction}
    return to("sigmoid_focal_loss", logit, label, normalizer, **attrs)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    *,
    scale: float | None = None,
) -> Mapped:
    """It has the heads after the positions. The case, and so its result, has them before."""
    need(dropout_p == 0 or not training, "with dropout, which is random")
    need(query.ndim == key.ndim == value.ndim == 4, "of another rank than 4")
    is_square = query.shape[1] == key.shape[1]
    need(
        not is_causal or (is_square and not attn_mask), "where its kernels differ in what is causal"
    )
    masks = [attn_mask, None] if attn_mask and attn_mask.dtype == "bool" else [None, attn_mask]
    tensors = [tensor.swapped(1, 2) for tensor in (query, key, value)]
    attrs = {"is_causal": is_causal, "scale": scale, "enable_gqa": query.shape[2] != key.shape[2]}
    return to("scaled_dot_product_attention", *tensors, *masks, **attrs)


RULES: Rules = {
    **each(unary, "relu relu6 sigmoid tanh silu mish softsign tanhshrink hardswish"),
    **each(unary, swish="silu", log_sigmoid="logsigmoid"),
    **each(_softmax, "softmax log_softmax"),
    "leaky_relu": lambda x, negative_slope=0.01: to("leaky_relu", x, negative_slope=negative_slope),
    "gelu": lambda x, approximate=False: to(
        "gelu", x, approximate={False: "none", True: "tanh"}.get(approximate, approximate)
    ),
    "elu": lambda x, alpha=1.0: to("elu", x, alpha=alpha),
    "celu": lambda x, alpha=1.0: to("celu", x, alpha=alpha),
    "selu": _selu,
    "prelu": _prelu,
    "glu": lambda x, axis=-1: to("glu", x, axis=axis),
    "hardtanh": lambda x, min=-1.0, max=1.0: to("hardtanh", x, min_val=min, max_val=max),
    "hardsigmoid": lambda x, slope=0.1666667, offset=0.5: to(
        "hardsigmoid", x, alpha=slope, beta=offset
    ),
    "hardshrink": lambda x, threshold=0.5: to("hardshrink", x, lambd=threshold),
    "softshrink": lambda x, threshold=0.5: to("softshrink", x, lambd=threshold),
    "softplus": lambda x, beta=1, threshold=20: to("softplus", x, beta=beta, threshold=threshold),
    "thresholded_relu": lambda x, threshold=1.0, value=0.0: to(
        "threshold", x, threshold=threshold, value=value
    ),
    "dropout": _dropout,
    "embedding": _embedding,
    "one_hot": lambda x, num_classes=-1: to("one_hot", x, num_classes=num_classes, dtype="float32"),
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": lambda x, num_groups, epsilon=1e-05, weight=None, bias=None, data_format="NCHW": (
        to(
            "group_norm",
            x,
            weight,
            bias,
            num_groups=num_groups,
            eps=epsilon,
            data_format=layout(data_format),
        )
    ),
    "normalize": lambda x, p=2, axis=1, epsilon=1e-12: to(
        "normalize", x, p=p, axis=axis, eps=epsilon
    ),
    "cosine_similarity": lambda x1, x2, axis=1, eps=1e-08: to(
        "cosine_similarity", x1, x2, axis=axis, eps=eps
    ),
    "pairwise_distance": lambda x, y, p=2.0, epsilon=1e-06, keepdim=False: to(
        "pairwise_distance", x, y, p=p, eps=epsilon, keepdims=keepdim
    ),
    **each(_loss, "l1_loss mse_loss soft_margin_loss"),
    "square_error_cost": lambda input, label: to("mse_loss", input, label, reduction="none"),
    "smooth_l1_loss": _smooth_l1_loss,
    "binary_cross_entropy": lambda input, label, weight=None, reduction="mean": to(
        "binary_cross_entropy", input, label, weight, reduction=reduction
    ),
    "binary_cross_entropy_with_logits": (
        lambda logit, label, weight=None, reduction="mean", pos_weight=None: to(
            "binary_cross_entropy_with_logits",
            logit,
            label,
            weight,
            pos_weight,
            reduction=reduction,
        )
    ),
    "kl_div": lambda input, label, reduction="mean", log_target=False: to(
        "kl_div", input, label, reduction=reduction, log_target=log_target
    ),
    "nll_loss": lambda input, label, weight=None, ignore_index=-100, reduction="mean": to(
        "nll_loss", input, label, weight, ignore_index=ignore_index, reduction=reduction
    ),
    "cross_entropy": _cross_entropy,
    "hinge_embedding_loss": lambda input, label, margin=1.0, reduction="mean": to(
        "hinge_embedding_loss", input, label, margin=margin, reduction=reduction
    ),
    "margin_ranking_loss": _margin_ranking_loss,
    "poisson_nll_loss": (
        lambda input, label, log_input=True, full=False, epsilon=1e-08, reduction="mean": to(
            "poisson_nll_loss",
            input,
            label,
            log_input=log_input,
            full=full,
            eps=epsilon,
            reduction=reduction,
        )
    ),
    "sigmoid_focal_loss": _sigmoid_focal_loss,
    "scaled_dot_product_attention": _attention,
}
