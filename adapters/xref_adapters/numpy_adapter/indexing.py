"""NumPy's routes for gathers, scatters and segment reductions."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common import indexing as shared
from xref_adapters.common.wrappers import as_composites


def assigned(x: Any, subscript: Any, values: Any) -> Any:
    result = x.copy()
    result[subscript] = values
    return result


def _update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    if how == "set":
        return assigned(x, tuple(coordinates), values)
    result = x.copy()
    ufunc = getattr(np, {"max": "maximum", "min": "minimum"}.get(how, how))
    ufunc.at(result, tuple(coordinates), values)
    return result


def constant(values: Any, dtype: Any) -> Any:
    return np.asarray(values).astype(dtype)


def _finfo(dtype: Any) -> Any:
    """Only bfloat16 and float8 need ml_dtypes, which a worker may lack."""
    return (np if dtype.type.__module__ == "numpy" else import_module("ml_dtypes")).finfo(dtype)


reduce_rows = shared.by_scatter(constant, partial(shared.reduce_at, np, _update))
_WIDE_UPDATE = shared.adding_in_float32(np, _update)
_ALONG_AXES = shared.scatters_along_axes(np, _WIDE_UPDATE, constant)
_index_put: Any = shared.scatters_along_axes(np, _update, constant)["index_put"]


def _spread_first(x: Any, indices: list[Any], values: Any, *, accumulate: bool) -> Any:
    need(accumulate)
    spread = np.empty(x[tuple(indices)].shape, values.dtype)
    spread[...] = values
    return _index_put(x, indices, spread, accumulate=True)


BINDINGS: Bindings = {
    **shared.gathers(np),
    "index_select": composite(partial(shared.index_select, np)),
    **as_composites(_ALONG_AXES),
    "index_put": [
        _index_put,
        composite(_spread_first, "np.add.at does not always broadcast its values"),
    ],
    **as_composites(shared.scatters_to_points(np, _WIDE_UPDATE)),
    **as_composites(shared.segment_reductions(reduce_rows, np.iinfo, _finfo)),
}
