"""Reductions, scans, sorting and searching."""

from typing import Any

from xref.base.graph import Symbol
from xref_adapters.common.tracing import (
    is_inexact,
)
from xref_adapters.torch_adapter.tracing.aten.call import (
    Call,
    Rule,
    Rules,
    each,
    renamed,
    unpromoted,
    widest,
)
from xref_adapters.torch_adapter.tracing.tensors import dtype_name


def _along(call: Call, op: str, x: Symbol, dtype: str = "", **attrs: Any) -> Symbol:
    """To PyTorch no axes means all, and a tensor of rank 0 has an axis."""
    axis = call["dim"] if x.shape and call["dim"] != [] else None
    if isinstance(axis, list) and len(axis) == 1:
        (axis,) = axis
    return call.node(op, [x], dtype, axis=axis, keepdims=bool(call["keepdim"]), **attrs)


def _in_result_dtype(op: str) -> Rule:
    def rule(call: Call) -> Any:
        dtype = call.dtype if is_inexact(call.dtype) else "int64"
        return _along(call, op, call.operand(call.operand(call.x), dtype), dtype)

    return rule


def _of_input(*ops: str) -> Rule:
    """An operator for each result."""
    return lambda call: [
        _along(call, op, call.x, dtype_name(result.dtype))
        for op, result in zip(ops, call.results, strict=True)
    ]


def _truth(op: str) -> Rule:
    def rule(call: Call) -> Any:
        if call["dim"] == []:  # here it does mean none
            return call.operand(call.x, "bool")
        return _along(call, op, call.x, "bool")

    return rule


def _spread(op: str) -> Rule:
    def rule(call: Call) -> Any:
        correction = call["correction"]
        if correction is None:
            correction = int(call["unbiased"] is not False)
        spread = _along(call, op, call.x, correction=correction)
        return [spread, *(_along(call, "mean", call.x, call.x.dtype) for _ in call.results[1:])]

    return rule


def _vector_norm(call: Call) -> Any:
    x = call.x if "complex" in call.x.dtype else call.operand(call.x)
    return _along(call, "vector_norm", x, ord=call["ord"])


def _on_vector(op: str, attrs: str = "axis=dim", **fixed: Any) -> Rule:
    """Along one axis, which a tensor of rank 0 is given. The first result has the input's dtype."""

    def rule(call: Call) -> Any:
        graph, x = call.graph, call.operand(call.x)
        given = {**call.attrs(attrs), **fixed}
        if x.shape:
            return call.nodes(op, [x], **given)
        results = [((1,), dtype_name(result.dtype)) for result in call.results]
        given.update({"keepdims": True} if "keepdims" in given else {})
        outputs = graph.call(op, [graph.reshape(x, (1,))], given, *results)
        return [graph.reshape(output, ()) for output in outputs]

    return rule


def _running(op: str) -> Rule:
    def rule(call: Call) -> Any:
        narrow = not is_inexact(call.dtype) and call.dtype != "int64"
        return _on_vector(op, **({"dtype": call.dtype} if narrow else {}))(call)

    return rule


def _topk(call: Call) -> Any:
    order = {} if call["sorted"] else {"sorted": False}
    return _on_vector("topk", "k axis=dim largest", **order)(call)


def _sort(call: Call) -> Any:
    return _on_vector("sort_with_indices", "axis=dim descending", stable=bool(call["stable"]))(call)


def _median(op: str) -> Rule:
    return lambda call: [_along(call, op, call.x), None][: len(call.results)]


def _quantile(op: str) -> Rule:
    return lambda call: _along(call, op, call.x, **call.attrs("q interpolation"))


def _common(call: Call, *names: str) -> list[Any]:
    operands = [call[name] for name in names]
    dtype = widest(*(x.dtype for x in operands if isinstance(x, Symbol)))
    if not is_inexact(dtype) and any(isinstance(x, float) for x in operands):
        dtype = "float64"
    return [call.operand(x, dtype) for x in operands]


def _searchsorted(call: Call) -> Any:
    sequence, values = _common(call, "sorted_sequence", "self")
    if len(sequence.shape) != 1:
        return NotImplemented
    side = call["side"] or ("right" if call["right"] else "left")
    return call.node("searchsorted", [sequence, values, call["sorter"]], "int64", side=side)


def _bucketize(call: Call) -> Any:
    return call.node("bucketize", _common(call, "self", "boundaries"), "int64", right=call["right"])


def _isin(call: Call) -> Any:
    return call.node("isin", _common(call, *[*call.arguments][:2]), invert=call["invert"])


def _bincount(call: Call) -> Any:
    inputs = [call.x, call.operand(call["weights"])]
    return call.node("bincount", inputs, minlength=call["minlength"])


def _unique(op: str) -> Rule:
    def rule(call: Call) -> Any:
        if call["dim"] is not None:
            return NotImplemented
        x, counts = call.x, (call.shape, "int64")
        firsts = [counts] if op == "unique_all" else []
        results = [(call.shape, x.dtype), *firsts, (x.shape, "int64"), counts]
        values, *_, inverse, count = call.graph.call(op, [x], {}, *results)
        extras = [call["return_inverse"] and inverse, call["return_counts"] and count]
        return [values, *(extra or None for extra in extras)][: len(call.results)]

    return rule


RULES: Rules = {
    **renamed("sum prod mean nansum nanmean logsumexp", _in_result_dtype),
    **renamed("amax=max amin=min max.default=max min.default=min", _of_input),
    **renamed("argmax argmin count_nonzero", _of_input),
    **renamed("all any", _truth),
    **renamed("var std var_mean=var std_mean=std", _spread),
    **renamed("median nanmedian", _median),
    **renamed("quantile.scalar=quantile nanquantile.scalar=nanquantile", _quantile),
    **renamed("cumsum=cumulative_sum cumprod=cumulative_prod", _running),
    **renamed("logcumsumexp cummax cummin", _on_vector),
    "max.dim": _of_input("max", "argmax"),
    "min.dim": _of_input("min", "argmin"),
    "aminmax": _of_input("min", "max"),
    "linalg_vector_norm": _vector_norm,
    "topk": _topk,
    "sort": _sort,
    "kthvalue": _on_vector("kthvalue", "k axis=dim keepdims=keepdim"),
    "mode": _on_vector("mode", "axis=dim keepdims=keepdim"),
    "nonzero": unpromoted("argwhere"),
    "searchsorted": _searchsorted,
    "bucketize": _bucketize,
    "isin": _isin,
    "bincount": _bincount,
    "histc": unpromoted("histc", "self", "bins min max"),
    **each("_unique _unique2", _unique("unique_all")),
    "unique_consecutive": _unique("unique_consecutive"),
}
