from typing import Any

from xref.adapter import Bindings
from xref_adapters.common.indexing import scatter_coordinates


def _scatter_add(x: Any, index: Any, src: Any, *, axis: int) -> Any:
    coordinates, terms = scatter_coordinates(index, src, axis)
    return x.at[coordinates].add(terms)


BINDINGS: Bindings = {
    "scatter_add": _scatter_add,
}
