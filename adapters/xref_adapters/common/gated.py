from typing import Any

from xref.adapter import Compute, Route, composite, need


def gated_units(sigmoid: Compute, silu: Compute, gelu: Compute, relu: Compute) -> dict[str, Route]:
    def unit(activation: Compute, gate: int = 0) -> Route:
        def route(x: Any, *, axis: int, **attrs: Any) -> Any:
            rank = len(x.shape)
            need(-rank <= axis < rank and x.shape[axis] % 2 == 0)
            before, half = (slice(None),) * (axis % rank), x.shape[axis] // 2
            halves = x[(*before, slice(half))], x[(*before, slice(half, None))]
            return activation(halves[gate], **attrs) * halves[1 - gate]

        return composite(route)

    return {"glu": unit(sigmoid, 1), "swiglu": unit(silu), "geglu": unit(gelu), "reglu": unit(relu)}
