"""Dtypes by name, and indices in the one dtype that every function takes."""

from typing import Any

import torch

from xref.adapter import Compute, Route, composite, need


def dtype_named(name: str) -> Any:
    # torch.int4 and torch.uint4 are only names, and its float4 comes in pairs.
    need(hasattr(torch, name) and "int4" not in name)
    return getattr(torch, name)


def astype(x: Any, name: str) -> Any:
    return x.to(dtype_named(name))


def limits_of(name: str) -> Any:
    return (torch.iinfo if "int" in name else torch.finfo)(dtype_named(name))


def with_long_indices(compute: Compute, *positions: int) -> Compute:
    """`compute` with the inputs at these positions, tensors or lists of them, in int64."""

    def long(given: Any) -> Any:
        if isinstance(given, list):
            return [index.long() for index in given]
        return None if given is None else given.long()

    def route(*inputs: Any, **attrs: Any) -> Any:
        return compute(*(long(x) if n in positions else x for n, x in enumerate(inputs)), **attrs)

    return route


def or_with_long_indices(own: Compute, *positions: int) -> list[Compute | Route]:
    """The function on the indices as they are, and then on others cast to int64."""
    on_long = with_long_indices(own, *positions)

    def cast(*inputs: Any, **attrs: Any) -> Any:
        indices = [index for n in positions for index in _tensors_in(inputs[n])]
        need(any(index.dtype != torch.int64 for index in indices))
        need(not any(index.is_floating_point() or index.dtype == torch.bool for index in indices))
        return on_long(*inputs, **attrs)

    return [own, composite(cast, "casts the indices to int64")]


def _tensors_in(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [] if given is None else [given]


def need_no_masks(*subscripts: Any) -> None:
    """PyTorch reads a subscript of uint8 or bool as a mask, which is another operator."""
    need(all(index is None or index.dtype not in (torch.uint8, torch.bool) for index in subscripts))
