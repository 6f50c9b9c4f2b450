"""What an operator's schema says of a call: whether it computes, and what it reads and writes."""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any

import torch

from xref_adapters.torch_adapter.tracing.decompositions import is_composite
from xref_adapters.torch_adapter.tracing.dispatch import EMPTY, METADATA, RUNNING, named
from xref_adapters.torch_adapter.tracing.tensors import tensors_in

_WITHOUT_ARITHMETIC = {*EMPTY, *METADATA} | named(
    """
    _unsafe_view unsafe_split unsafe_split_with_sizes set_ resize_ resize_as_ _local_scalar_dense
    _nnz sparse_dim dense_dim is_coalesced _assert_scalar _print _has_same_storage_numel
    _efficientzerotensor
    """
)
_OVERWRITING = named("copy_ fill_ zero_ bernoulli_ uniform_ normal_ _foreach_copy_ _foreach_zero_")


@cache
def computes(operator: Any) -> bool:
    """A composite view, such as `reshape` or `to`, may copy."""
    return not (
        operator.namespace in ("profiler", "prim")
        or operator.overloadpacket in _WITHOUT_ARITHMETIC
        or torch.Tag.inplace_view in operator.tags
        or (operator.is_view and not is_composite(operator))
    )


@cache
def written_names(operator: Any) -> list[str]:
    parameters = operator._schema.arguments
    return [x.name for x in parameters if x.alias_info and x.alias_info.is_write]


def changed_names(operator: Any, arguments: Mapping[str, Any]) -> list[str]:
    names = written_names(operator)
    is_training = arguments.get("training") and "backward" not in operator.name()
    running = [x for x in RUNNING if is_training and arguments.get(x) is not None]
    return [*names, *(x for x in running if x not in names)]


@cache
def unread_names(operator: Any) -> frozenset[str]:
    """Of the tensors that give only their form."""
    schema = operator._schema
    name = schema.name.partition("::")[2]
    is_maker = operator.namespace == "aten" and (name.endswith("_like") or name.startswith("new_"))
    first = ["self"] * (is_maker or operator.overloadpacket in _OVERWRITING)
    return frozenset([*first, *(x.name for x in schema.arguments if x.is_out)])


def produced(operator: Any, arguments: Mapping[str, Any], result: Any) -> list[Any]:
    """What a call returns, with None for a tensor left out, and then what else it has written."""
    returned = [*result] if isinstance(result, list | tuple) else [result] * (result is not None)
    returned = [x for item in returned for x in (item if isinstance(item, list) else [item])]
    returned = [x if isinstance(x, torch.Tensor) else None for x in returned]
    written = tensors_in([arguments[name] for name in changed_names(operator, arguments)])
    return [*returned, *(x for x in written if not any(x is other for other in returned))]


@cache
def _numbers(operator: Any) -> frozenset[str]:
    """The parameters whose values choose no other path, and may differ at each step."""
    words = ("Tensor", "number", "float")
    parameters = operator._schema.arguments
    return frozenset(x.name for x in parameters if any(word in str(x.type) for word in words))


def signature_of(operator: Any, arguments: Mapping[str, Any]) -> Hashable:
    def form(x: Any, is_number: bool) -> object:
        if isinstance(x, torch.Tensor):
            return x.shape, x.stride(), x.dtype, x.device
        if isinstance(x, list | tuple):
            return tuple(form(item, is_number) for item in x)
        is_plain = isinstance(x, int | str | torch.dtype | torch.device) and not is_number
        return x if is_plain else type(x)

    numbers = _numbers(operator)
    return hash((operator, *(form(x, name in numbers) for name, x in arguments.items())))
