from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from xref.adapter import Bindings, composite
from xref_adapters.common.normalization import add_rms_norm, normalized_shape_of, on_channels
from xref_adapters.torch_adapter.reducing import or_along_none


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


BINDINGS: Bindings = {
    "layer_norm": _layer_norm,
    "batch_norm": on_channels(torch, _batch_norm),
    "group_norm": on_channels(torch, _group_norm),
    "instance_norm": on_channels(torch, _instance_norm),
    "rms_norm": _rms_norm,
    "add_rms_norm": composite(partial(add_rms_norm, torch, astype=torch.Tensor.to)),
    "normalize": or_along_none(lambda x, *, p, axis, eps: F.normalize(x, p, axis, eps)),
    "local_response_norm": on_channels(torch, F.local_response_norm),
}
