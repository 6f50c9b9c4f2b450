"""Optimizer steps composed of elementwise arithmetic."""

import math
from functools import partial
from typing import Any

from xref.adapter import Compute, Route, composite, need


def need_valid(*tensors: Any, **attrs: Any) -> None:
    """The checks of an optimizer's constructor, which a bare step does not make."""
    present = [tensor for tensor in tensors if tensor is not None]
    need(len({tuple(tensor.shape) for tensor in present}) == 1 and "float" in str(present[0].dtype))
    need(all(value >= 0 for name, value in attrs.items() if name != "dampening"))
    need(attrs.get("step", 1) > 0 and max(attrs.get("beta1", 0), attrs.get("beta2", 0)) < 1)
    need(not attrs.get("nesterov") or (attrs["momentum"] and not attrs["dampening"]))


def _sgd(
    xp: Any,
    param: Any,
    slope: Any,
    buffer: Any,
    *,
    lr: float,
    momentum: float,
    dampening: float,
    nesterov: bool,
) -> list[Any]:
    if momentum:
        buffer = slope if buffer is None else buffer * momentum + slope * (1 - dampening)
        slope = slope + buffer * momentum if nesterov else buffer
    return [param - slope * lr, buffer]


def _adam(
    xp: Any,
    param: Any,
    slope: Any,
    mean: Any,
    squares: Any,
    peak: Any,
    *,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> list[Any]:
    mean = mean * beta1 + slope * (1 - beta1)
    squares = squares * beta2 + slope * (1 - beta2) * slope
    peak = None if peak is None else xp.maximum(peak, squares)
    spread = xp.sqrt(squares if peak is None else peak) / math.sqrt(1 - beta2**step) + eps
    return [param - mean / spread * (lr / (1 - beta1**step)), mean, squares, peak]


def _adagrad(
    xp: Any,
    param: Any,
    slope: Any,
    total: Any,
    *,
    step: int,
    lr: float,
    lr_decay: float,
    eps: float,
) -> list[Any]:
    total = total + slope * slope
    return [param - slope / (xp.sqrt(total) + eps) * (lr / (1 + (step - 1) * lr_decay)), total]


def _rmsprop(
    xp: Any,
    param: Any,
    slope: Any,
    squares: Any,
    buffer: Any,
    mean: Any,
    *,
    lr: float,
    alpha: float,
    eps: float,
    momentum: float,
) -> list[Any]:
    need(not momentum or buffer is not None)
    squares = squares * alpha + slope * (1 - alpha) * slope
    mean = None if mean is None else mean * alpha + slope * (1 - alpha)
    move = slope / (xp.sqrt(squares if mean is None else squares - mean * mean) + eps)
    if momentum:
        move = buffer = buffer * momentum + move
    return [param - move * lr, squares, buffer, mean]


def _step(
    xp: Any,
    update: Compute,
    decoupled: bool,
    param: Any,
    grad: Any,
    *state: Any,
    weight_decay: float,
    maximize: bool,
    **attrs: Any,
) -> list[Any]:
    need_valid(param, grad, *state, weight_decay=weight_decay, **attrs)
    start, slope = param, -grad if maximize else grad
    if decoupled:
        start = param * (1 - attrs["lr"] * weight_decay)
    elif weight_decay:
        slope = slope + param * weight_decay
    updated = update(xp, start, slope, *state, **attrs)
    # A Python constant widens NumPy's bfloat16 and float8.
    return [xp.asarray(tensor, dtype=param.dtype) for tensor in updated if tensor is not None]


def optimizers(xp: Any) -> dict[str, Route]:
    updates: dict[str, Compute] = {
        "sgd": _sgd,
        "adam": _adam,
        "adamw": _adam,
        "adagrad": _adagrad,
        "rmsprop": _rmsprop,
    }
    return {
        f"{name}_step": composite(partial(_step, xp, update, name == "adamw"))
        for name, update in updates.items()
    }
