"""Changing some elements of a copy of an array."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xref_adapters.common.indexing import reduce_at
from xref_adapters.common.segments import by_scatter


def assigned(x: Any, subscript: Any, values: Any) -> Any:
    result = x.copy()
    result[subscript] = values
    return result


def update(how: str, x: Any, coordinates: Sequence[Any], values: Any) -> Any:
    if how == "set":
        return assigned(x, tuple(coordinates), values)
    result = x.copy()
    ufunc = getattr(np, {"max": "maximum", "min": "minimum"}.get(how, how))
    ufunc.at(result, tuple(coordinates), values)
    return result


def constant(values: Any, dtype: Any) -> Any:
    return np.asarray(values).astype(dtype)


reduce_rows = by_scatter(constant, partial(reduce_at, np, update))
