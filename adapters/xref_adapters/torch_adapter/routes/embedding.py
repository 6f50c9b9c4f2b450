from typing import Any

import torch
from torch.nn import functional

from xref.adapter import Bindings, composite, need
from xref_adapters.common.embedding import one_hot
from xref_adapters.torch_adapter.assignment import constant


def _one_hot(
    indices: Any, *, num_classes: int, axis: int, on_value: float, off_value: float, dtype: str
) -> Any:
    need((on_value, off_value) == (1, 0))
    encoded = functional.one_hot(indices.long(), num_classes)
    return encoded.movedim(-1, axis).to(getattr(torch, dtype))


def _compared(indices: Any, *, dtype: str, **attrs: Any) -> Any:
    return one_hot(torch, constant, indices, dtype=getattr(torch, dtype), **attrs)


def _embedding_bag(weight: Any, indices: Any, offsets: Any, weights: Any, **attrs: Any) -> Any:
    return functional.embedding_bag(indices, weight, offsets, per_sample_weights=weights, **attrs)


BINDINGS: Bindings = {
    "embedding": lambda weight, indices: functional.embedding(indices, weight),
    "embedding_dense_backward": lambda grad, indices, **attrs: (
        torch.ops.aten.embedding_dense_backward(grad, indices, **attrs)
    ),
    "embedding_bag": _embedding_bag,
    "one_hot": [_one_hot, composite(_compared, "its one_hot has only ones and zeros, one per row")],
}
