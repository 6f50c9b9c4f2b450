"""The steps of ONNX's training domain."""

from collections.abc import Sequence
from typing import Any

from xref.base.arrays import Array
from xref.onnx.steps import Result, Translations, only, several

_DOMAIN = "ai.onnx.preview.training"


def _each_parameter(op: str, kinds: int, given: Sequence[Array], **attrs: Any) -> list[Result]:
    """ONNX lists all parameters, then all gradients, then each kind of state."""
    count = len(given) // kinds
    steps = [several(kinds - 1, op, *given[first::count], **attrs) for first in range(count)]
    return [output for kind in zip(*steps, strict=True) for output in kind]


def _momentum(
    rate: Array,
    count: Array,
    *given: Array,
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
) -> list[Result]:
    attrs = {
        "momentum": alpha,
        "dampening": 1 - beta if count else 0,
        "nesterov": mode != "standard",
    }
    return _each_parameter(
        "sgd_step", 3, given, lr=rate.item(), weight_decay=norm_coefficient, **attrs
    )


def _adagrad(
    rate: Array,
    count: Array,
    *given: Array,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
) -> list[Result]:
    attrs = {"lr_decay": decay_factor, "eps": epsilon, "weight_decay": norm_coefficient}
    return _each_parameter("adagrad_step", 3, given, lr=rate.item(), step=count.item() + 1, **attrs)


def _adam(
    rate: Array,
    count: Array,
    *given: Array,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> list[Result]:
    # A count of 0 asks for no bias correction, as after very many steps.
    only(count == 0 and not norm_coefficient_post, "it corrects its bias in another way")
    attrs = {"beta1": alpha, "beta2": beta, "eps": epsilon, "weight_decay": norm_coefficient}
    return _each_parameter("adam_step", 4, given, lr=rate.item(), step=10**9, **attrs)


NODES: Translations = {
    f"{_DOMAIN}.Adagrad": _adagrad,
    f"{_DOMAIN}.Adam": _adam,
    f"{_DOMAIN}.Momentum": _momentum,
}
