"""A graph as a case file spells it."""

import math
from dataclasses import replace
from typing import Any

import msgspec

from xref.base import dtypes
from xref.base.graph import GRAPH_FORMAT, Graph
from xref.base.limits import ELEMENTS, NODES, check_rank
from xref.base.validation import validated
from xref.errors import XrefError

_LONGEST_TEXT = 300


class _Tensor(msgspec.Struct, forbid_unknown_fields=True):
    id: int
    shape: list[int]
    dtype: str


class _Input(_Tensor):
    name: str


class _Node(msgspec.Struct, forbid_unknown_fields=True):
    op: str
    inputs: list[int | list[int] | None]
    outputs: list[_Tensor]
    attrs: dict[str, Any] = {}
    line: str = ""


class _Graph(msgspec.Struct):
    schema: int
    name: str
    inputs: list[_Input]
    nodes: list[_Node]
    outputs: list[int]
    digest: str = ""


def read_graph(written: dict[str, Any]) -> Graph:
    """Its form is checked here. Whether its steps fit together shows only with its inputs."""
    if (version := written.get("schema", GRAPH_FORMAT)) != GRAPH_FORMAT:
        raise XrefError(f"its format {version!r:.40} is not known to this xref, which reads 1")
    table = validated(written, _Graph, "it")
    if len(table.nodes) > NODES.value:
        raise XrefError(f"it has more than {NODES.value} steps; see {NODES.variable}")
    if not table.outputs or not all(node.outputs for node in table.nodes):
        raise XrefError("it and each of its steps must have an output")
    names = [tensor.name for tensor in table.inputs]
    if len(set(names)) < len(names):
        raise XrefError("two of its inputs have one name")
    for text in (table.name, *names, *(x for node in table.nodes for x in (node.op, node.line))):
        if len(text) > _LONGEST_TEXT or not text.isprintable():
            raise XrefError(f"{text!r:.40} is not a short line of text")
    for tensor in (*table.inputs, *(x for node in table.nodes for x in node.outputs)):
        _check_shape(tensor.shape)
        tensor.dtype = dtypes.canonical(tensor.dtype)
    return replace(Graph.from_json(msgspec.to_builtins(table)), is_from_a_file=True)


def _check_shape(shape: list[int]) -> None:
    check_rank(len(shape))
    if min(shape, default=0) < 0:
        raise XrefError(f"shape {shape!s:.100} has a negative size")
    if math.prod(filter(None, shape)) > ELEMENTS.value:
        limit = f"{ELEMENTS.value} elements; see {ELEMENTS.variable}"
        raise XrefError(f"shape {shape!s:.100} is above the limit of {limit}")
