"""The operator that a node calls."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from xref.base.graph import Node
from xref.errors import XrefError
from xref.graph.jumps import is_opaque
from xref.ops import catalogue
from xref.spec import Operator, backward
from xref.spec.operator import Attrs
from xref.spec.signature import Parameter, Role
from xref.spec.tiling import PerTensor, Tiling

STOP_GRADIENT = "stop_gradient"
# With this attribute false, topk may give its elements in any order.
SORTED = "sorted"


def operator_in(node: Node) -> Operator:
    """An operator has a gradient here, whether or not the catalogue declares it."""
    name = "asarray" if node.op == STOP_GRADIENT else node.op
    if op := catalogue.operators().get(name):
        return op
    if op := catalogue.operators().get(name.removesuffix("_backward")):
        if not has_a_gradient(op):
            raise XrefError(f"{node.line or 'the graph'}: xref has no gradient for {op.name}")
        return gradient_of(op, len(node.inputs) - 1)
    raise XrefError(f"the graph calls {name!r}, which is not in xref's catalogue")


def attributes_of(node: Node, op: Operator) -> Attrs:
    written = {name: value for name, value in node.attrs.items() if name != SORTED}
    return op.signature.with_defaults(op.signature.read_attributes(written))


def takes_a_list(op: Operator) -> bool:
    return any(tensor.is_list and tensor.role is Role.VALUE for tensor in op.signature.tensors)


def has_a_gradient(op: Operator) -> bool:
    """The chain rule cannot follow a formula that takes its operands as plain numbers."""
    if f"{op.name}_backward" in catalogue.operators():
        return True
    return not (op.derivation or is_opaque(op) or catalogue.family_of(op) in ("optimizer", "sets"))


@cache
def gradient_of(op: Operator, count: int) -> Operator:
    """That of an operator on a tensor list takes the `count` tensors one by one."""
    if not takes_a_list(op):
        return catalogue.operators().get(f"{op.name}_backward") or backward(op)

    def unpacked(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *tensors, **attrs: function([*tensors], **attrs)

    def tiling(*tensors: Any, **attrs: Any) -> Tiling | None:
        found = op.tiling([*tensors], **attrs) if op.tiling else None
        if found is None or found.adjust:
            return None
        labels = found.inputs[0]
        return replace(found, inputs=labels if isinstance(labels, PerTensor) else [labels] * count)

    tensors = tuple(Parameter(f"x{number}", Role.VALUE) for number in range(count))
    signature = replace(op.signature, tensors=tensors)
    return backward(replace(op, formula=unpacked(op.formula), signature=signature, tiling=tiling))


def family_in(node: Node) -> str:
    return catalogue.family_of(operator_in(node))
