"""ONNX's nodes in the catalogue's terms, one module for each group of families.

A module's `NODES` maps a node's type to a function of its inputs and attributes, as the latest
opset has them. That returns the node's outputs as calls of operators. With NumPy it may only move
elements about and work on indices: all that rounds must be a call.
"""

import inspect
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import onnx

from xref.base import dtypes
from xref.engine import materialise
from xref.errors import Invalid, XrefError
from xref.onnx.nodes import (
    activations,
    attention,
    elementwise,
    fused,
    indexing,
    layout,
    linalg,
    normalization,
    optimizers,
    quantization,
    recurrent,
    reductions,
    sequences,
    spatial,
)
from xref.onnx.nodes.opsets import as_in_latest_opset
from xref.onnx.steps import NodeCase, NotInCatalogue, Translations, node_case, only

_GROUPS = (
    *(activations, attention, elementwise, fused, indexing, layout, linalg, normalization),
    *(optimizers, quantization, recurrent, reductions, sequences, spatial),
)
NODES: Translations = {name: each for group in _GROUPS for name, each in group.NODES.items()}
_RANDOM = "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"


def case_for(
    node_type: str,
    opset: int,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any],
    outputs: Sequence[str],
) -> NodeCase:
    """Raises `NotInCatalogue`. The tensors of a sequence count as so many outputs."""
    only(node_type not in _RANDOM.split(), "it is random")
    only(node_type in NODES, "xref has no operator for it")
    tensors = [x for one in inputs for x in (one if isinstance(one, list) else [one])]
    strange = {x.dtype.name for x in tensors if x is not None} - {*dtypes.ALL}
    only(not strange, f"xref has no dtype {min(strange, default='').replace('object', 'string')}")
    try:
        attributes = {**_floats_by_default(node_type, opset), **attributes}
        translate, inputs, attributes = as_in_latest_opset(
            NODES[node_type], node_type, opset, [*inputs], attributes, len(outputs)
        )
        _check_is_known(translate, inputs, attributes)
        found = translate(*inputs, **attributes)
        results = found if isinstance(found, list | tuple) else [found]
        names = ["each"] * len(results) if node_type in sequences.GIVE_ONE else outputs
        pairs = enumerate(zip(names, results, strict=False))
        wanted = {n: result for n, (name, result) in pairs if name and result is not None}
        only(wanted, "it gives no tensor that xref knows")
        made = node_case(node_type.rpartition(".")[2], wanted)
        typing = materialise(made.case).typing()
        is_fraction = typing.common not in dtypes.INEXACT and typing.working in dtypes.INEXACT
        only(not (typing.is_open and is_fraction), "ONNX does not say how it rounds to an integer")
        return made
    except (XrefError, Invalid) as error:
        raise NotInCatalogue(str(error)) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise NotInCatalogue("its inputs and attributes have a form unknown to xref") from error


def _check_is_known(translate: Any, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> None:
    """An attribute that is overlooked would make a sound node look wrong."""
    parameters = inspect.signature(translate).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for name in attributes:
            only(name in parameters, f"xref does not know its attribute {name}")


@cache
def _floats_by_default(node_type: str, opset: int) -> Mapping[str, float]:
    """They are float32 numbers, as a float64 node shows."""
    domain, _, name = node_type.rpartition(".")
    if not onnx.defs.has(name, opset, domain):
        return {}
    defaults = (
        x.default_value for x in onnx.defs.get_schema(name, opset, domain).attributes.values()
    )
    return {x.name: x.f for x in defaults if x.type == onnx.AttributeProto.FLOAT}
