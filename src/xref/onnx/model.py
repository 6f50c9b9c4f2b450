"""A model's file, and its nodes as plain values."""

import ast
import heapq
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.files.damage import DAMAGE, naming

_LARGEST_FILE = 2**31  # protobuf's own limit
_FUSIONS = re.compile(r"(/\w+/)+(_token_\d+)?$")  # that ONNX Runtime adds to a name
_SCOPES = "pkg.torch.onnx.name_scopes"


@dataclass(frozen=True)
class Model:
    """Its own functions are written out in its graph. External data stays on disk until needed."""

    path: Path
    proto: Any

    @classmethod
    def read(cls, path: Path) -> "Model":
        with naming(path):
            if path.stat().st_size >= _LARGEST_FILE or not path.is_file():
                raise XrefError("not an ONNX model, which is a regular file below 2 GiB")
            data = path.read_bytes()
            if data.startswith(b"version https://git-lfs"):
                raise XrefError("it only points to a model in Git LFS; run git lfs pull")
            try:
                proto = onnx.load_model_from_string(data)
            except Exception:  # protobuf's own, which differs among its implementations
                raise XrefError("not an ONNX model, or one that is cut short") from None
            if not (proto.graph.node and proto.opset_import):
                raise XrefError("not an ONNX model, or one that has no nodes")
            try:
                return cls(
                    path, onnx.inliner.inline_local_functions(proto) if proto.functions else proto
                )
            except (RuntimeError, onnx.checker.ValidationError) as error:
                raise XrefError(f"its functions are malformed: {one_line(error)}") from None

    @property
    def opsets(self) -> Mapping[str, int]:
        return {domain_of(each): each.version for each in self.proto.opset_import}

    def array(self, tensor: Any) -> Array:
        """The values of a TensorProto."""
        with naming(self.path):
            try:
                if onnx.external_data_helper.uses_external_data(tensor):
                    tensor = copy(tensor)  # which they are loaded into, and go with
                array: Array = onnx.numpy_helper.to_array(tensor, str(self.path.parent))
            except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
                raise XrefError(f"tensor {tensor.name:.100}: {one_line(error)}") from None
        return array

    def attributes(self, node: Any) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return [*map(plain, value)]
            if isinstance(value, onnx.TensorProto):
                return self.array(value)
            return value.decode(errors="replace") if isinstance(value, bytes) else value

        return {x.name: plain(onnx.helper.get_attribute_value(x)) for x in node.attribute if x.type}


def one_line(error: object) -> str:
    return f"{' '.join(str(error).split()):.400}"


def domain_of(proto: Any) -> str:
    return "" if proto.domain == "ai.onnx" else str(proto.domain)


def type_of(node: Any) -> str:
    """With its domain, unless that is ONNX's own."""
    return f"{domain_of(node)}.{node.op_type}".removeprefix(".")


def name_of(node: Any) -> str:
    return str(node.name or next(filter(None, node.output), node.op_type))


def subgraphs_of(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nodes_in(graph: Any) -> Iterator[Any]:
    """Those of its subgraphs too."""
    for node in graph.node:
        yield node
        for subgraph in subgraphs_of(node):
            yield from nodes_in(subgraph)


def names_read_by(node: Any) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [*node.input]
    for graph in subgraphs_of(node):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in names_read_by(inner)]
        names += [name for name in (*read, *(x.name for x in graph.output)) if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def in_order(graph: Any) -> list[Any]:
    """Each after those that it reads, and else as in the file, which a tool may leave unsorted."""
    nodes = [*graph.node]
    givers = {name: place for place, node in enumerate(nodes) for name in node.output}
    sorter = TopologicalSorter(
        {n: {givers[x] for x in names_read_by(node) if x in givers} for n, node in enumerate(nodes)}
    )
    try:
        sorter.prepare()
    except CycleError as cycle:
        raise XrefError(f"the node {name_of(nodes[cycle.args[1][0]])} depends on itself") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        sorter.done(place := heapq.heappop(ready))
        ordered.append(nodes[place])
    return ordered


def module_of(node: Any) -> str:
    """The path that the exporter has left in the node's metadata, its name or an output's name."""
    for scopes in (entry.value for entry in node.metadata_props if entry.key == _SCOPES):
        with suppress(*DAMAGE):
            return str(ast.literal_eval(scopes)[-2])  # the last is the call itself
    path = next((name for name in (_FUSIONS.sub("", node.name), *node.output) if "/" in name), "")
    parts: list[str] = []
    for part in filter(None, path.partition(";")[0].split("/")[:-1]):
        # TorchScript's exporter writes /layer1/layer1.0/conv1.
        parts[-1:] = [part] if parts and part.startswith(f"{parts[-1]}.") else [*parts[-1:], part]
    return ".".join(parts)
