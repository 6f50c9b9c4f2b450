"""How an operator that has no rule is taken apart."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._decomp import decomposition_table

aten = torch.ops.aten
_RECURRENT = {aten.lstm, aten.gru, aten.rnn_tanh, aten.rnn_relu}


def _recurrent(operator: Any, *args: Any) -> Any:
    """By the decomposition in Python, which without oneDNN uses no library's fused operator."""
    enabled = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        output, *states = operator.decompose(*args)
    finally:
        torch._C._set_mkldnn_enabled(enabled)
    given = args[2 if operator._overloadname == "data" else 1]
    # torch 2.1's leaves a state with an axis that the operator's own has not.
    pairs = zip(states, given if isinstance(given, list | tuple) else [given], strict=True)
    return output, *(state.reshape(first.shape) for state, first in pairs)


def _lstm_cell(inputs: Any, hidden: Any, cell: Any, *biases: Any) -> Any:
    gates = sum((bias for bias in biases if bias is not None), inputs + hidden)
    enter, forget, new, leave = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return leave.sigmoid() * cell.tanh(), cell, torch.empty_like(gates)


def _gru_cell(inputs: Any, hidden: Any, state: Any, *biases: Any) -> Any:
    if biases and biases[0] is not None:
        inputs, hidden = inputs + biases[0], hidden + biases[1]
    (reset, keep, new), (reset_h, keep_h, new_h) = inputs.chunk(3, 1), hidden.chunk(3, 1)
    new = (new + (reset + reset_h).sigmoid() * new_h).tanh()
    return new + (keep + keep_h).sigmoid() * (state - new), torch.empty_like(inputs)


def _packed(padded: Any, lengths: Any, batch_first: bool) -> Any:
    steps, counts = padded.transpose(0, 1) if batch_first else padded, [*map(int, lengths)]
    if counts != sorted(counts, reverse=True) or counts[-1] < 1:
        return NotImplemented
    sizes = [sum(count > step for count in counts) for step in range(counts[0])]
    rows = [steps[step, :size] for step, size in enumerate(sizes)]
    return torch.cat(rows), torch.tensor(sizes, device="cpu")


def _scaled_mm(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    by_rows = scale_a.shape == (a.shape[0], 1) and scale_b.shape == (1, b.shape[1])
    if scale_result is not None or not (by_rows or scale_a.numel() == scale_b.numel() == 1):
        return NotImplemented
    product = a.float() @ b.float() * scale_a * scale_b
    return (product if bias is None else product + bias).to(out_dtype or a.dtype)


def _weight_int8pack_mm(x: Any, weight: Any, scales: Any) -> Any:
    return x @ (weight.to(x.dtype) * scales[:, None]).T


def _scattered(view: Any, x: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
    result = x.clone()
    view(result, *args, **kwargs).copy_(source)
    return result


# By name, as an old torch lacks some.
_OWN: dict[str, Callable[..., Any]] = {
    "aten::_thnn_fused_lstm_cell": _lstm_cell,
    "aten::_thnn_fused_gru_cell": _gru_cell,
    "aten::_pack_padded_sequence": _packed,
    "aten::_scaled_mm": _scaled_mm,
    "aten::_weight_int8pack_mm": _weight_int8pack_mm,
    "aten::slice_scatter": partial(_scattered, aten.slice.Tensor),
    "aten::select_scatter": partial(_scattered, aten.select.int),
    "aten::diagonal_scatter": partial(_scattered, aten.diagonal.default),
}


def has_kernel(operator: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key))


@cache
def is_composite(operator: Any) -> bool:
    return has_kernel(operator, DispatchKey.CompositeImplicitAutograd)


@cache
def decomposition_of(operator: Any) -> Callable[..., Any] | None:
    found: Callable[..., Any] | None = _OWN.get(operator.name())
    if not found and operator.overloadpacket in _RECURRENT:
        found = partial(_recurrent, operator)
    if not found and is_composite(operator):
        found = partial(operator._op_dk, DispatchKey.CompositeImplicitAutograd)
    found = found or decomposition_table.get(operator)
    # These two families' kernels are calls of other operators.
    key = DispatchKey.CompositeExplicitAutograd
    if not found and operator.name().startswith(("prims::", "aten::_foreach_")):
        found = partial(operator._op_dk, key) if has_kernel(operator, key) else None
    return found


@cache
def functional_form(operator: Any) -> Any:
    """Of an in-place operator or one with `out=`: the overload that returns its result, or None."""

    def parameters(schema: Any) -> list[tuple[str, bool]]:
        return [(str(x.type), x.kwarg_only) for x in schema.arguments if not x.is_out]

    name = operator._schema.name.partition("::")[2]
    name = name.replace("__i", "__") if name.endswith("__") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, operator.namespace), name, None)
    wanted = parameters(operator._schema)
    for overload in packet.overloads() if packet else []:
        other = getattr(packet, overload)
        found = parameters(other._schema)
        # A function that makes a tensor has its dtype and device beside those parameters.
        options = [x.name for x in other._schema.arguments[len(wanted) :]]
        if (
            not other._schema.is_mutable
            and found[: len(wanted)] == wanted
            and options in ([], ["dtype", "layout", "device", "pin_memory"])
        ):
            return other
    return None
