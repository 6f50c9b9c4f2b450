from functools import partial
from typing import Any

import torch
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from xref.adapter import Bindings, need
from xref_adapters.common.optimizer import need_valid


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
    "sgd_step": _sgd,
    "adam_step": partial(_adam, False),
    "adamw_step": partial(_adam, True),
    "adagrad_step": _adagrad,
    "rmsprop_step": _rmsprop,
}
