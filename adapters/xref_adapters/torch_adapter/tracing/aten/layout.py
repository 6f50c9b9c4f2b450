"""Views, copies, joins, padding and new tensors."""

from itertools import accumulate
from math import prod
from typing import Any

from xref_adapters.torch_adapter.tracing.aten.call import Call, Rule, Rules, direct, each, held
from xref_adapters.torch_adapter.tracing.builder import with_size

_COPIES = """
    alias clone contiguous to _to_copy type_as lift_fresh_copy resolve_conj resolve_neg positive
    _pin_memory pin_memory
"""
_RESHAPES = """
    view view_as _unsafe_view reshape reshape_as _reshape_alias flatten unflatten ravel
    squeeze unsqueeze
"""


def _view_as_dtype(call: Call) -> Any:
    if call.x.dtype != call.dtype:
        raise call.graph.refusal(f"viewing the bits of {call.x.dtype} as {call.dtype}")
    return call.x


def _transpose(call: Call) -> Any:
    axes = [*range(len(call.shape))]
    if len(axes) > 1:
        first, second = (call["dim0"], call["dim1"]) if "dim0" in call.arguments else (0, 1)
        axes[first], axes[second] = axes[second], axes[first]
    return call.graph.permute(call.x, axes)


def _select(call: Call) -> Any:
    x, axis = call.x, call["dim"] % len(call.x.shape)
    row = call.graph.narrow(x, axis, call["index"] % x.shape[axis], 1)
    return call.graph.reshape(row, call.shape)


def _slice(call: Call) -> Any:
    piece = slice(call["start"], call["end"], call["step"])
    return call.graph.sliced(call.x, call["dim"] % len(call.shape), piece)


def _split(call: Call) -> Any:
    """Also `unbind`, whose pieces lack the axis."""
    graph, x = call.graph, call.x
    axis = call["dim"] % len(x.shape)
    sizes = [piece.shape[axis] if piece.ndim == len(x.shape) else 1 for piece in call.results]
    return [
        graph.reshape(graph.narrow(x, axis, stop - size, size), piece.shape)
        for piece, size, stop in zip(call.results, sizes, accumulate(sizes), strict=True)
    ]


def _cat(call: Call) -> Any:
    # A vector of no elements may stand beside tensors of any rank.
    pieces = [x for x in call["tensors"] if len(x.shape) == len(call.shape)]
    return call.graph.concat(call.operand(pieces), call["dim"] % len(call.shape))


def _stack(call: Call) -> Any:
    axis = call["dim"] % len(call.shape)
    shape = with_size(call.shape, axis, 1)
    pieces = [call.graph.reshape(x, shape) for x in call.operand(call["tensors"])]
    return call.graph.concat(pieces, axis)


def _view_as_real(call: Call) -> Any:
    graph, x = call.graph, call.x
    parts = [graph.call(op, [x], {}, (x.shape, call.dtype))[0] for op in ("real", "imag")]
    return graph.concat([graph.reshape(part, (*x.shape, 1)) for part in parts], len(x.shape))


def _view_as_complex(call: Call) -> Any:
    parts = [call.graph.narrow(call.x, len(call.shape), start, 1) for start in (0, 1)]
    return call.node("complex", [call.graph.reshape(part, call.shape) for part in parts])


def _unfold(call: Call) -> Any:
    x = call.x
    if not x.shape:
        return NotImplemented
    strides = [prod(x.shape[axis + 1 :]) for axis in range(len(x.shape))]
    stride = strides[call["dimension"]]
    strides = [*with_size(strides, call["dimension"], stride * call["step"]), stride]
    return call.node("as_strided", [x], size=[*call.shape], stride=strides)


def _roll(call: Call) -> Any:
    shifts, axes = call["shifts"], call["dims"]
    return call.node("roll", [call.x], shift=shifts if axes else shifts[0], axis=axes or None)


def _filled(value: str | int) -> Rule:
    """With a number, or with the argument of a name."""

    def rule(call: Call) -> Any:
        fill = call[value] if isinstance(value, str) else value
        return call.graph.broadcast(call.graph.tensor(fill, call.dtype, call.shape), call.shape)

    return rule


def _copy(call: Call) -> Any:
    return call.graph.broadcast(call.operand(call["src"]), call.shape)


def _arange(call: Call) -> Any:
    start, step = call["start"] or 0, call["step"] or 1
    if "int" in call.dtype:
        start, step = int(start), int(step)
    # Half a step short, so that no rounding can change the count.
    whole = isinstance(start + step, int)
    stop = start + step * (call.shape[0] if whole or not call.shape[0] else call.shape[0] - 0.5)
    return call.node("arange", [], start=start, stop=stop, step=step, dtype=call.dtype)


def _linspace(call: Call) -> Any:
    if "float" not in call.dtype:
        return NotImplemented
    return call.node("linspace", [], **call.attrs("start stop=end num=steps"), dtype=call.dtype)


def _padded(call: Call) -> Any:
    value = held(call["value"] or 0, call.dtype)
    return call.node("pad", [call.x], **call.attrs("pad mode"), value=value)


def _pad(mode: str) -> Rule:
    return direct("pad", "self", "pad=padding", mode=mode)


RULES: Rules = {
    **each(_COPIES, lambda call: call.x),
    **each(_RESHAPES, lambda call: call.graph.reshape(call.x, call.shape)),
    **each("expand expand_as broadcast_to", lambda call: call.graph.broadcast(call.x, call.shape)),
    **each("transpose t", _transpose),
    **each("split split_with_sizes unsafe_split unsafe_split_with_sizes unbind", _split),
    "view.dtype": _view_as_dtype,
    "detach": lambda call: call.graph.stop_gradient(call.x),
    "permute": lambda call: call.graph.permute(call.x, call["dims"]),
    "select": _select,
    "slice": _slice,
    "cat": _cat,
    "stack": _stack,
    "view_as_real": _view_as_real,
    "view_as_complex": _view_as_complex,
    "unfold": _unfold,
    "flip": direct("flip", "self", "axis=dims"),
    "roll": _roll,
    "repeat": direct("tile", "self", "repetitions=repeats"),
    "repeat_interleave.self_int": direct("repeat", "self", "repeats axis=dim"),
    "diagonal": direct("diagonal", "self", "offset axis1=dim1 axis2=dim2"),
    "diag_embed": direct("diag_embed", "self", "offset axis1=dim1 axis2=dim2"),
    "tril": direct("tril", "self", "k=diagonal"),
    "triu": direct("triu", "self", "k=diagonal"),
    "pixel_shuffle": direct("pixel_shuffle", "self", "upscale_factor"),
    "pixel_unshuffle": direct("pixel_unshuffle", "self", "downscale_factor"),
    "channel_shuffle": direct("channel_shuffle", "self", "groups"),
    **each("pad constant_pad_nd", _padded),
    **{f"reflection_pad{rank}d": _pad("reflect") for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d": _pad("replicate") for rank in (1, 2, 3)},
    **each("zeros zeros_like new_zeros zero _efficientzerotensor", _filled(0)),
    **each("ones ones_like new_ones", _filled(1)),
    **each("full full_like new_full", _filled("fill_value")),
    "fill": _filled("value"),
    "scalar_tensor": _filled("s"),
    "copy": _copy,
    "arange": _arange,
    "linspace.default": _linspace,
    "eye": lambda call: call.node("eye", [], **call.attrs("n_rows=n n_cols=m"), dtype=call.dtype),
}
