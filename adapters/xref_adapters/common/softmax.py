from typing import Any

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.activation import only_with


def hardmax(xp: Any) -> Compute:
    def route(x: Any, *, axis: int) -> Any:
        rank = len(x.shape)
        need(-rank <= axis < rank)
        if 0 in tuple(x.shape):
            return x
        positions = xp.reshape(xp.arange(x.shape[axis]), (-1, *[1] * (rank - axis % rank - 1)))
        chosen = positions == xp.expand_dims(xp.argmax(x, axis), axis)
        return xp.where(chosen, xp.ones_like(x), xp.zeros_like(x))

    return route


def in_any_direction(xp: Any, scan: Compute) -> Compute:
    """logcumsumexp with `exclusive` and `reverse`, from `scan(x, axis)`, which has neither."""

    def route(x: Any, *, axis: int, exclusive: bool, reverse: bool) -> Any:
        need(-x.ndim <= axis < x.ndim)
        totals = scan(xp.flip(x, (axis,)) if reverse else x, axis % x.ndim)
        if exclusive:
            before = (slice(None),) * (axis % x.ndim)
            nothing = xp.full_like(totals[(*before, slice(1))], -float("inf"))
            totals = xp.concatenate([nothing, totals[(*before, slice(-1))]], axis)
        return xp.flip(totals, (axis,)) if reverse else totals

    return route


def running_logsumexp(xp: Any, scan: Compute) -> list[Compute | Route]:
    return [
        only_with(lambda x, *, axis: scan(x, axis), exclusive=False, reverse=False),
        composite(in_any_direction(xp, scan), "its own runs one way only"),
    ]
