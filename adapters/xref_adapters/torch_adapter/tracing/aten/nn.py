"""Activations, normalisations, attention and losses."""

from functools import partial
from typing import Any

from xref.base.graph import Symbol
from xref_adapters.torch_adapter.tracing.aten.call import (
    Call,
    Rule,
    Rules,
    direct,
    each,
    in_result_dtype,
    renamed,
)
from xref_adapters.torch_adapter.tracing.tensors import dtype_name

_REDUCTIONS = ("none", "mean", "sum")
FUSED_ATTENTIONS = (
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_fused_attention_overrideable",
)


def _first(rule: Rule) -> Rule:
    """The other results are saved for the backward pass, and the catalogue lacks them."""
    return lambda call: [rule(call), *[None] * (len(call.results) - 1)]


def _softmax(op: str) -> Rule:
    def rule(call: Call) -> Any:
        x = call.graph.reshape(call.operand(call.x), call.shape or (1,))
        return call.graph.reshape(call.graph.apply(op, x, axis=call["dim"]), call.shape)

    return rule


def _statistics(call: Call, x: Symbol, axes: list[int]) -> list[Symbol]:
    """The mean and the reciprocal of the deviation, as a normalisation's further results."""
    graph, shape, dtype = call.graph, call.results[1].shape, dtype_name(call.results[1].dtype)
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    mean, variance = (
        graph.reshape(graph.op(op, [graph.cast(x, dtype)], kept, dtype, axis=axes), shape)
        for op in ("mean", "var")
    )
    return [mean, graph.apply("rsqrt", graph.apply("add_scalar", variance, value=call["eps"]))]


_layer_norm = direct("layer_norm", "input weight bias", "normalized_shape eps")


def _native_layer_norm(call: Call) -> Any:
    rank = len(call.shape)
    axes = [*range(rank - len(call["normalized_shape"]), rank)]
    return [_layer_norm(call), *_statistics(call, call.x, axes)]


def _native_group_norm(call: Call) -> Any:
    samples, groups = call["N"], call["group"]
    grouped = call.graph.reshape(call.x, [samples, groups, call["C"] // groups * call["HxW"]])
    result = direct("group_norm", "input weight bias", "num_groups=group eps")(call)
    return [result, *_statistics(call, grouped, [2])]


def _batch_norm(call: Call) -> Any:
    inputs, dtype = call.promoted("input running_mean running_var weight bias")
    training = bool(call["training"])
    running = [(x.shape, dtype) for x in inputs[1:3] if x and training]
    attrs = {"training": training, **call.attrs("momentum eps")}
    result, *moved = call.graph.call("batch_norm", inputs, attrs, (call.shape, dtype), *running)
    call.updates.update(zip(("running_mean", "running_var"), moved, strict=False))
    if training and len(call.results) == 3:
        return [result, *_statistics(call, call.x, [0, *range(2, len(call.shape))])]
    return [result, *[None] * (len(call.results) - 1)]


def _instance_norm(call: Call) -> Any:
    if call["running_mean"] or not call["use_input_stats"]:
        return NotImplemented
    return direct("instance_norm", "input weight bias", "eps")(call)


def _attention_operands(call: Call, causal: bool | str) -> tuple[list[Any], str, dict[str, Any]]:
    query, key, value = call["query"], call["key"], call["value"]
    given = call["attn_mask"] or call["attn_bias"]
    masks = [given, None] if given and given.dtype == "bool" else [None, given]
    dtype = call.promoted("query attn_mask attn_bias")[1]
    grouped = len(query.shape) > 2 < len(key.shape) and 1 < key.shape[-3] < query.shape[-3]
    inputs = [*call.operand([query, key, value], dtype), masks[0], call.operand(masks[1], dtype)]
    attrs = {"is_causal": call["is_causal"] and causal}
    attrs |= {} if call["scale"] is None else {"scale": call["scale"]}
    return inputs, dtype, attrs | {"enable_gqa": bool(grouped or call["enable_gqa"])}


def _attention(call: Call, causal: bool | str = True) -> Any:
    inputs, dtype, attrs = _attention_operands(call, causal)
    return call.node("scaled_dot_product_attention", inputs, dtype, **attrs)


def _attention_backward(call: Call, causal: bool | str = True) -> Any:
    """From the inputs, as not every kernel trusts what its forward pass has saved."""
    inputs, dtype, attrs = _attention_operands(call, causal)
    results = [(x.shape, dtype) for x in (*inputs[:3], inputs[4]) if x]
    op, grad = "scaled_dot_product_attention_backward", call.operand(call.x, dtype)
    gradients = call.graph.call(op, [grad, *inputs], attrs, *results)
    return [*gradients, None][: len(call.results)]


def _attention_rules(name: str) -> Rules:
    if name != "_scaled_dot_product_flash_attention":
        return {name: _first(_attention), f"{name}_backward": _attention_backward}
    return {  # its other overload is quantised
        f"{name}.default": _first(partial(_attention, causal="bottom_right")),
        f"{name}_backward": partial(_attention_backward, causal="bottom_right"),
    }


def _embedding_backward(call: Call) -> Any:
    attrs = call.attrs("num_weights padding_idx scale_grad_by_freq")
    return call.node("embedding_dense_backward", [call.x, call["indices"]], **attrs)


def _loss(op: str, tensors: str = "self target", attrs: str = "") -> Rule:
    def rule(call: Call) -> Any:
        return in_result_dtype(op, tensors, attrs, reduction=_REDUCTIONS[call["reduction"]])(call)

    return rule


def _class_loss(op: str, attrs: str = "ignore_index") -> Rule:
    def rule(call: Call) -> Any:
        if "int" not in call["target"].dtype:
            return NotImplemented  # the targets are probabilities
        return direct(op, "self target weight", attrs, reduction=_REDUCTIONS[call["reduction"]])(
            call
        )

    return rule


def _dropout(call: Call) -> Any:
    """One that drops anything has been refused as random."""
    return [call.x, *(call.graph.full(1, "bool", call.shape) for _ in call.results[1:])]


RULES: Rules = {
    **renamed(
        "relu relu6 sigmoid silu mish selu hardsigmoid hardswish log_sigmoid=logsigmoid",
        in_result_dtype,
    ),
    "log_sigmoid_forward": _first(direct("logsigmoid")),
    "gelu": direct("gelu", "self", "approximate"),
    "elu": direct("elu", "self", "alpha scale input_scale"),
    "celu": direct("celu", "self", "alpha"),
    "softplus": direct("softplus", "self", "beta threshold"),
    "leaky_relu": direct("leaky_relu", "self", "negative_slope"),
    "hardtanh": direct("hardtanh", "self", "min_val max_val"),
    "threshold": direct("threshold", "self", "threshold value"),
    "hardshrink": direct("hardshrink", "self", "lambd"),
    "softshrink": direct("softshrink", "self", "lambd"),
    "prelu": direct("prelu", "self weight"),
    "glu": direct("glu", "self", "axis=dim"),
    **renamed("softmax _softmax=softmax log_softmax _log_softmax=log_softmax", _softmax),
    **each("dropout feature_dropout alpha_dropout feature_alpha_dropout native_dropout", _dropout),
    "layer_norm": _layer_norm,
    "native_layer_norm": _native_layer_norm,
    **each(
        "rms_norm _fused_rms_norm",
        _first(direct("rms_norm", "input weight", "normalized_shape eps")),
    ),
    "group_norm": direct("group_norm", "input weight bias", "num_groups eps"),
    "native_group_norm": _native_group_norm,
    "instance_norm": _instance_norm,
    **each("batch_norm native_batch_norm _batch_norm_impl_index", _batch_norm),
    **each("_native_batch_norm_legit _native_batch_norm_legit_no_training", _batch_norm),
    **each("scaled_dot_product_attention _scaled_dot_product_attention_math", _first(_attention)),
    **{key: rule for name in FUSED_ATTENTIONS for key, rule in _attention_rules(name).items()},
    "embedding_dense_backward": _embedding_backward,
    **renamed("mse_loss l1_loss soft_margin_loss", _loss),
    "smooth_l1_loss": _loss("smooth_l1_loss", attrs="beta"),
    "huber_loss": _loss("huber_loss", attrs="delta"),
    "kl_div": _loss("kl_div", attrs="log_target"),
    "hinge_embedding_loss": _loss("hinge_embedding_loss", attrs="margin"),
    "margin_ranking_loss": _loss("margin_ranking_loss", "input1 input2 target", "margin"),
    "poisson_nll_loss": _loss("poisson_nll_loss", "input target", "log_input full eps"),
    "binary_cross_entropy": _loss("binary_cross_entropy", "self target weight"),
    "binary_cross_entropy_with_logits": _loss(
        "binary_cross_entropy_with_logits", "self target weight pos_weight"
    ),
    "cross_entropy_loss": _class_loss("cross_entropy", "ignore_index label_smoothing"),
    **each("nll_loss nll_loss2d nll_loss_nd", _class_loss("nll_loss")),
}
