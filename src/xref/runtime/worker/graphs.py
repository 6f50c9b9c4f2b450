"""Runs a graph node by node, through an adapter's own routes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from xref.adapter import Compute, NoRoute
from xref.runtime.messages import RunRoute

_NODE = "xref_node"


def run(
    prepare: Callable[[RunRoute], Compute], graph: Mapping[str, Any], *inputs: Any
) -> list[Any]:
    """`graph` is as `RunRoute.graph`."""
    tensors = dict(zip(graph["inputs"], inputs, strict=True))
    last_uses = {x: place for place, node in enumerate(graph["nodes"]) for x in node["operands"]}
    last_uses.update(dict.fromkeys(graph["outputs"], -1))
    for place, node in enumerate(graph["nodes"]):
        try:
            results = _first_that_fits(
                prepare, node["routes"], [tensors[x] for x in node["operands"]]
            )
            for (x, dtype), result in zip(node["results"], results, strict=True):
                # Frameworks differ in the width of an index, and in what they promote a total to.
                casts = _with_dtype(graph["casts"], dtype)
                is_cast = graph["casts"] and _dtype_of(result) != dtype
                tensors[x] = _first_that_fits(prepare, casts, [result])[0] if is_cast else result
        except Exception as error:
            setattr(error, _NODE, place)
            raise
        for x in {x for x in node["operands"] if last_uses[x] == place}:
            del tensors[x]
    return [tensors[x] for x in graph["outputs"]]


def node_of(error: Exception) -> int | None:
    """The place of the node in which it was raised."""
    return getattr(error, _NODE, None)


def _first_that_fits(
    prepare: Callable[[RunRoute], Compute],
    routes: Iterator[Mapping[str, Any]] | Sequence[Mapping[str, Any]],
    operands: Sequence[Any],
) -> list[Any]:
    for route in routes:
        try:
            results: list[Any] = prepare(RunRoute(**route))(*operands)
        except NoRoute:
            continue
        return results
    raise NoRoute


def _with_dtype(casts: Sequence[Mapping[str, Any]], dtype: str) -> Iterator[Mapping[str, Any]]:
    return ({**cast, "attrs": {**cast["attrs"], "dtype": dtype}} for cast in casts)


def _dtype_of(tensor: Any) -> str:
    dtype = getattr(tensor, "dtype", None)
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2].lower()
