"""Asks ONNX Runtime's worker to run one node of a model."""

import base64
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from xref.adapter import Reference
from xref.errors import XrefError
from xref.onnx.model import Model, domain_of, nodes_in, subgraphs_of
from xref.runtime.messages import Reply, RunRoute
from xref.runtime.pool import Worker
from xref.runtime.wire import Tensor

_PACKAGE = "xref_adapters.onnxruntime_adapter"
_LARGEST_CONSTANTS = 1 << 30  # in bytes, for a model that must stay below 2 GiB
_FIRST_WITH_CONSTANTS = 4  # before this IR version, each initializer was also an input


def runs_models(reference: Reference) -> bool:
    return reference.adapter.startswith(f"{_PACKAGE}.")


@dataclass(frozen=True)
class Runtime:
    worker: Worker

    def optimized(self, model: Model, folder: Path) -> Model:
        """It needs that folder for as long as it is in use."""
        paths = {"source": os.path.abspath(model.path), "target": str(folder / "model.onnx")}
        reply = self.worker.run(RunRoute(function=_function("optimize"), arguments=[], attrs=paths))
        if not reply.returned:
            raise XrefError(f"ONNX Runtime cannot optimize {model.path}: {reply.message}")
        return Model.read(Path(paths["target"]))

    def run(
        self, model: Model, node: Any, values: Mapping[str, Any], constants: Sequence[str]
    ) -> list[Any] | Reply:
        """A value for each of the node's outputs, or else the reply that says why not.

        A value is an array, a list of arrays, or None for anything else.
        """
        texts = {
            n: x.tolist()
            for n, x in values.items()
            if not isinstance(x, list) and x.dtype == object
        }
        names = [name for name in values if name not in texts]
        tensors: list[Tensor] = []
        arguments = [_position(values[name], tensors) for name in names]
        fit = sum(values[name].nbytes for name in constants) <= _LARGEST_CONSTANTS
        alone = base64.b64encode(_alone(model, node).SerializeToString()).decode()
        attrs = {"model": alone, "names": names, "constants": [*constants] * fit, "texts": texts}
        function = _function("run_node")
        reply = self.worker.run(
            RunRoute(function=function, arguments=arguments, attrs=attrs, tensors=tensors)
        )
        if not reply.returned:
            return reply
        arrays = iter(reply.outputs)
        forms = iter(json.loads(next(arrays).tobytes()))
        return [_value(next(forms), arrays) if name else None for name in node.output]


def _function(name: str) -> Sequence[str]:
    return f"{_PACKAGE}.models:{name}", os.devnull  # it needs no folder to be found


def _position(value: Any, tensors: list[Tensor]) -> Any:
    """Adds a value's tensors to the list, and says where they are."""
    if isinstance(value, list):
        return [_position(each, tensors) for each in value]
    tensors.append(Tensor.of(np.asarray(value, order="C")))
    return len(tensors) - 1


def _value(form: Any, arrays: Iterator[Any]) -> Any:
    if isinstance(form, dict):
        return np.array(form["text"], object)
    return next(arrays) if form == "tensor" else None if form is None else [*islice(arrays, form)]


def _alone(model: Model, node: Any) -> Any:
    """A model of that node, but for its inputs."""
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], node.op_type, [], outputs)
    for inner in nodes_in(graph):
        stored = [x.t for x in inner.attribute]
        stored += [x for subgraph in subgraphs_of(inner) for x in subgraph.initializer]
        for tensor in filter(onnx.external_data_helper.uses_external_data, stored):
            tensor.CopyFrom(onnx.numpy_helper.from_array(model.array(tensor), tensor.name))
    domains = {"", *map(domain_of, (*nodes_in(graph), *model.proto.functions))}
    return onnx.helper.make_model(
        graph,
        opset_imports=[x for x in model.proto.opset_import if domain_of(x) in domains],
        ir_version=max(model.proto.ir_version, _FIRST_WITH_CONSTANTS),
        functions=model.proto.functions,
    )
