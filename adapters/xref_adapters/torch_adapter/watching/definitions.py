"""Fused kernels that PyTorch does not take apart, said in its plain operators.

Each takes the arguments by name, and the kernel's own results. It may read those only where they
are random or unspecified.
"""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import Any, TypeAlias

import torch
from torch.nn import functional

from xref.errors import XrefError
from xref_adapters.torch_adapter.tracing.aten.nn import FUSED_ATTENTIONS
from xref_adapters.torch_adapter.tracing.dispatch import call_of

Definition: TypeAlias = Callable[[Any, Mapping[str, Any], Any], Any]
_number = torch._C._DisableTorchDispatch  # an input is exact, so its value may be read


def _attention(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    """With the logarithm of each row's total, on which the backward pass rests."""
    output, _, *others = call_of(operator, given)
    query, key, saved = given["query"], given["key"], real[1]
    if saved is None or saved.numel() != query[..., 0].numel() or not key.numel():
        return output, None, *others  # it was not asked for, or is padded
    key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
    scale = query.shape[-1] ** -0.5 if given["scale"] is None else given["scale"]
    scores = query * scale @ key.mT
    if (mask := given.get("attn_mask", given.get("attn_bias"))) is not None:
        scores = scores.where(mask, -inf) if mask.dtype == torch.bool else scores + mask
    if given["is_causal"]:
        rows, columns = scores.shape[-2:]
        shift = (columns - rows) * (operator.name() == "aten::_scaled_dot_product_flash_attention")
        scores = scores.where(torch.ones(rows, columns, dtype=torch.bool).tril(shift), -inf)
    total = scores.logsumexp(-1).reshape(saved.shape).to(saved.dtype)
    if mask is not None or (given["is_causal"] and shift < 0):  # a query may see no key
        total = total.where(total != -inf, saved)
    return output, total, *others


def _dropout(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    if given["train"] is False or not given["p"]:
        return call_of(operator, given)
    return given["input"] * real[1] * (given["p"] != 1 and 1 / (1 - given["p"])), None


def _from_statistics(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    """A kernel may fold a saved mean into an offset, or work it out again. Both round it anew."""
    saved = given.keys() & {"mean", "rstd", "save_mean", "save_invstd", "save_var", "running_mean"}
    rounded = {name: given[name] * 1.0 for name in sorted(saved) if given[name] is not None}
    return call_of(operator, {**given, **rounded})


def _value(x: Any) -> Any:
    with _number():
        return x.item() if isinstance(x, torch.Tensor) else x


def _slopes(given: Mapping[str, Any]) -> list[Any]:
    """The gradients to descend along, or none if the step is skipped."""
    if _value(given["found_inf"]):
        return []
    for grad in given["grads"] if given["grad_scale"] is not None else ():
        grad.div_(_value(given["grad_scale"]))
    return [-grad if given["maximize"] else grad for grad in given["grads"]]


def _adam(operator: Any, given: Mapping[str, Any], real: Any, *, decoupled: bool) -> None:
    rate, first, second = _value(given["lr"]), given["beta1"], given["beta2"]
    for n, slope in enumerate(_slopes(given)):
        param, mean, square = (given[name][n] for name in ("self", "exp_avgs", "exp_avg_sqs"))
        step = _value(given["state_steps"][n])
        if given["weight_decay"] and decoupled:
            param.mul_(1 - rate * given["weight_decay"])
        elif given["weight_decay"]:
            slope = slope + given["weight_decay"] * param
        mean.lerp_(slope, 1 - first)
        square.mul_(second).addcmul_(slope, slope, value=1 - second)
        if given["amsgrad"]:
            square = given["max_exp_avg_sqs"][n].clamp_(min=square)
        size = square.sqrt() / (1 - second**step) ** 0.5 + given["eps"]
        param.addcdiv_(mean, size, value=-rate / (1 - first**step))


def _sgd(operator: Any, given: Mapping[str, Any], real: Any) -> None:
    for n, slope in enumerate(_slopes(given)):
        param, momentum = given["self"][n], given["momentum"]
        slope = slope + given["weight_decay"] * param if given["weight_decay"] else slope
        if momentum:
            buffer = given["momentum_buffer_list"][n]
            kept = slope if given["is_first_step"] else momentum * buffer
            buffer.copy_(
                kept if given["is_first_step"] else kept + (1 - given["dampening"]) * slope
            )
            slope = slope + momentum * buffer if given["nesterov"] else buffer
        param.sub_(slope, alpha=_value(given["lr"]))


def _unscale(operator: Any, given: Mapping[str, Any], real: Any) -> None:
    for grad in given["self"]:
        given["found_inf"].copy_(given["found_inf"].where(grad.isfinite().all(), 1.0))
        grad.mul_(given["inv_scale"].reshape(()))


def _heads(given: Mapping[str, Any], count: int, *sources: Any) -> tuple[Any, Any]:
    """Projected attention and its weights. A mask of type 1 pads the keys of each sample."""
    parts = zip(sources, given["qkv_weight"].chunk(3), given["qkv_bias"].chunk(3), strict=True)
    q, k, v = (functional.linear(*x).unflatten(-1, (count, -1)).transpose(1, 2) for x in parts)
    scores = q * q.shape[-1] ** -0.5 @ k.mT
    if (mask := given["mask"]) is not None:
        is_padding = given["mask_type"] == 1 and mask.ndim == 2
        scores = scores.masked_fill((mask[:, None, None] if is_padding else mask) != 0, -inf)
    weights = scores.softmax(-1)
    merged = (weights @ v).transpose(1, 2).flatten(2)
    return functional.linear(merged, given["proj_weight"], given["proj_bias"]), weights


def _multi_head_attention(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    sources = given["query"], given["key"], given["value"]
    output, weights = _heads(given, given["num_head"], *sources)
    weights = weights.mean(1) if given["average_attn_weights"] else weights
    return output, weights if given["need_weights"] else None


def _encoder_layer(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    def affine(x: Any, n: int) -> Any:
        return functional.linear(x, given[f"ffn_weight_{n}"], given[f"ffn_bias_{n}"])

    def normal(x: Any, n: int) -> Any:
        weights = given[f"norm_weight_{n}"], given[f"norm_bias_{n}"]
        return functional.layer_norm(x, [given["embed_dim"]], *weights, given["eps"])

    activation, x = functional.gelu if given["use_gelu"] else functional.relu, given["src"]
    blocks: dict[int, Callable[[Any], Any]] = {
        1: lambda x: _heads(given, given["num_heads"], x, x, x)[0],
        2: lambda x: affine(activation(affine(x, 1)), 2),
    }
    for n, block in blocks.items():
        x = x + block(normal(x, n)) if given["norm_first"] else normal(x + block(x), n)
    return x


def _lstm_layer(operator: Any, given: Mapping[str, Any], real: Any) -> Any:
    if given["mode"] != 2 or given["batch_sizes"]:
        raise XrefError("xref follows oneDNN's recurrent layers only for a dense LSTM")
    weights = [given[f"weight{n}"] for n in range(4 if given["has_biases"] else 2)]
    steps = given["input"].flip(0) if given["reverse"] else given["input"]
    states = [given[name].reshape(1, *given[name].shape[-2:]) for name in ("hx_", "cx_")]
    output, *last = torch.lstm(steps, states, weights, given["has_biases"], 1, 0.0, *[False] * 3)
    output = output.flip(0) if given["reverse"] else output
    return output, *(x.reshape(given["hx_"].shape) for x in last), None


DEFINITIONS: dict[str, Definition] = {
    **dict.fromkeys(FUSED_ATTENTIONS, _attention),
    **{f"native_{kind}_norm_backward": _from_statistics for kind in ("layer", "batch", "group")},
    **{f"{name}_batch_norm_backward": _from_statistics for name in ("cudnn", "miopen")},
    "native_dropout": _dropout,
    "_fused_adam_": partial(_adam, decoupled=False),
    "_fused_adamw_": partial(_adam, decoupled=True),
    "_fused_sgd_": _sgd,
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_native_multi_head_attention": _multi_head_attention,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "mkldnn_rnn_layer": _lstm_layer,
}
