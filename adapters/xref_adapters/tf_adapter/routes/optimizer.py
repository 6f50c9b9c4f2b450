import math
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, need
from xref_adapters.common.optimizer import need_valid, optimizers
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import eagerly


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


_COMPOSED = optimizers(xp)
_NATIVE: dict[str, Compute] = {"sgd_step": _sgd, "adam_step": _adam, "adagrad_step": _adagrad}
BINDINGS: Bindings = {
    **_COMPOSED,
    **{name: [eagerly(native), _COMPOSED[name]] for name, native in _NATIVE.items()},
}
