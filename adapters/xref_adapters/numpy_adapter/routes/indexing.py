from typing import Any

import numpy as np

from xref.adapter import Bindings, composite, need
from xref_adapters.common.indexing import routes
from xref_adapters.common.naming import as_composites
from xref_adapters.numpy_adapter.assignment import constant, update

_ROUTES = routes(np, update, constant)
_index_put: Any = _ROUTES["index_put"]


def _spread_first(x: Any, indices: list[Any], values: Any, *, accumulate: bool) -> Any:
    need(accumulate)
    spread = np.empty(x[tuple(indices)].shape, values.dtype)
    spread[...] = values
    return _index_put(x, indices, spread, accumulate=True)


BINDINGS: Bindings = {
    **as_composites(_ROUTES),
    "index_put": [
        _index_put,
        composite(_spread_first, "np.add.at does not always broadcast its values"),
    ],
}
