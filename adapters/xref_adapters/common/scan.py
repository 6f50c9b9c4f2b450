from collections.abc import Callable
from typing import Any

from xref.adapter import Compute, Route, composite, need
from xref_adapters.common.reduction import with_dtype


def running_total(
    xp: Any, scan: Compute, dtype_named: Callable[[str], Any], *, own_initial: bool = True
) -> list[Compute | Route]:
    """The routes for a `scan` with the array API's attributes, which lack TensorFlow's two.

    Without `own_initial`, the scan's include_initial is a composition too.
    """

    def is_own(include_initial: bool, exclusive: bool, reverse: bool) -> bool:
        return not (exclusive or reverse) and (own_initial or not include_initial)

    def standard(x: Any, *, exclusive: bool, reverse: bool, **attrs: Any) -> Any:
        need(is_own(attrs["include_initial"], exclusive, reverse))
        return scan(x, **attrs)

    def extended(
        x: Any, *, axis: Any, dtype: Any, include_initial: bool, exclusive: bool, reverse: bool
    ) -> Any:
        need(not is_own(include_initial, exclusive, reverse))
        need(not (exclusive and include_initial))
        along = axis or 0
        x = xp.flip(x, (along,)) if reverse else x
        totals = scan(x, axis=axis, dtype=dtype, include_initial=include_initial or exclusive)
        if exclusive:
            totals = xp.moveaxis(xp.moveaxis(totals, along, 0)[:-1], 0, along)
        return xp.flip(totals, (along,)) if reverse else totals

    why = "its scans lack one of these attributes"
    return [with_dtype(standard, dtype_named), composite(with_dtype(extended, dtype_named), why)]


def running_extreme(xp: Any, fold: Compute, running_max: Compute) -> Route:
    """Values and positions, from scans along the last axis that give only values."""

    def route(x: Any, *, axis: int) -> Any:
        need(-len(x.shape) <= axis < len(x.shape))
        lanes = xp.moveaxis(x, axis, -1)
        values = fold(lanes)
        records = (lanes == values) | (lanes != lanes)
        positions = xp.arange(lanes.shape[-1])
        indices = running_max(xp.where(records, positions, xp.zeros_like(positions)))
        return xp.moveaxis(values, -1, axis), xp.moveaxis(indices, -1, axis)

    return composite(route, "it has no running extreme with indices")


def differences(diff: Compute) -> Compute:
    def route(x: Any, prepend: Any, append: Any, *, axis: int, n: int) -> Any:
        ends = {"prepend": prepend, "append": append}
        return diff(x, n, axis, **{name: end for name, end in ends.items() if end is not None})

    return route
