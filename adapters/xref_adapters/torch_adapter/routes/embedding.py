from math import copysign
from typing import Any

import torch
from torch.nn import functional

from xref.adapter import Bindings, composite, need
from xref_adapters.common.embedding import class_count, one_hot
from xref_adapters.torch_adapter.assignment import constant
from xref_adapters.torch_adapter.casting import dtype_named, or_with_long_indices


def _one_hot(
    indices: Any, *, num_classes: int, axis: int, on_value: float, off_value: float, dtype: str
) -> Any:
    need((on_value, off_value) == (1, 0) and copysign(1, off_value) > 0)
    encoded = functional.one_hot(indices, num_classes)
    return encoded.movedim(-1, axis).to(dtype_named(dtype))


def _compared(indices: Any, *, num_classes: int, dtype: str, **attrs: Any) -> Any:
    indices = indices.long()
    count = class_count(indices.cpu(), num_classes)  # NumPy reads them
    return one_hot(torch, constant, indices, num_classes=count, dtype=dtype_named(dtype), **attrs)


def _embedding_bag(weight: Any, indices: Any, offsets: Any, weights: Any, **attrs: Any) -> Any:
    return functional.embedding_bag(indices, weight, offsets, per_sample_weights=weights, **attrs)


def _dense_backward(grad: Any, indices: Any, **attrs: Any) -> Any:
    return torch.ops.aten.embedding_dense_backward(grad, indices, **attrs)


BINDINGS: Bindings = {
    "embedding": or_with_long_indices(lambda weight, ids: functional.embedding(ids, weight), 1),
    "embedding_dense_backward": or_with_long_indices(_dense_backward, 1),
    "embedding_bag": or_with_long_indices(_embedding_bag, 1, 2),
    "one_hot": [
        _one_hot,
        composite(_compared, "its one_hot has only int64 indices, and a one in each row"),
    ],
}
