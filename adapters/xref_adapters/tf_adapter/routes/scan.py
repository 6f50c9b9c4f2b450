from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, Compute, Route, need
from xref_adapters.common.scan import running_extreme
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.guards import native_if
from xref_adapters.tf_adapter.routes.reduction import cast_first


def _running_total(scan: Compute, identity: Compute) -> list[Compute | Route]:
    def route(
        x: Any,
        *,
        axis: int | None,
        include_initial: bool,
        exclusive: bool,
        reverse: bool,
        dtype: str | None = None,
    ) -> Any:
        need((axis is not None or x.shape.rank == 1) and not (include_initial and exclusive))
        totals = scan(cast_first(x, dtype), axis or 0, exclusive, reverse)
        if not include_initial:
            return totals
        shape = totals.shape.as_list()
        shape[axis or 0] = 1
        start = identity(shape, totals.dtype)
        return tf.concat([totals, start] if reverse else [start, totals], axis or 0)

    return native_if(
        lambda x, *, include_initial, dtype=None, **_: not (include_initial or dtype),
        route,
        "its scans have neither dtype nor include_initial",
    )


def _by_doubling(fold: Compute, lanes: Any) -> Any:
    step = 1
    while step < lanes.shape[-1]:
        lanes = tf.concat([lanes[..., :step], fold(lanes[..., step:], lanes[..., :-step])], -1)
        step *= 2
    return lanes


def _diff(x: Any, prepend: Any, append: Any, *, axis: int, n: int) -> Any:
    parts = [part for part in (prepend, x, append) if part is not None]
    joined = tf.concat(parts, axis)
    return tf.experimental.numpy.diff(joined if n else x, n, axis)


_running_max = partial(_by_doubling, tf.maximum)

BINDINGS: Bindings = {
    "cumulative_sum": _running_total(tf.cumsum, tf.zeros),
    "cumulative_prod": _running_total(tf.math.cumprod, tf.ones),
    "cummax": running_extreme(xp, _running_max, _running_max),
    "cummin": running_extreme(xp, partial(_by_doubling, tf.minimum), _running_max),
    "diff": native_if(
        lambda x, prepend, append, **_: prepend is None and append is None,
        _diff,
        "its diff has neither prepend nor append",
    ),
}
