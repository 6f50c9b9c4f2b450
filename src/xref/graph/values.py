"""Every tensor of a graph at once, worked out in float64 with no account of errors."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.errors import Invalid, XrefError
from xref.graph.plan import Plan
from xref.graph.precision import StepPrecision, precisions_of
from xref.graph.results import Result
from xref.graph.steps import NodeStep
from xref.numerics import arrays
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.rounding import convert
from xref.numerics.value import Value

# In all the tensors of a graph. A larger one can be evaluated only in tiles.
MOST_ELEMENTS = 1 << 25
# What a formula raises on tensors that no tracer would have recorded together.
_MISFITS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


def elements_in(graph: Graph, inputs: Sequence[Array]) -> float:
    """Those of its tensors, or of its largest step, as attention's scores may outnumber them."""
    held = sum(math.prod(x.shape) for x in (*graph.inputs.values(), *graph.producers))
    return max(held, largest_step(graph, inputs))


def largest_step(graph: Graph, inputs: Sequence[Array]) -> float:
    """In elements. It is 0 where the values decide the sizes."""
    return _plan(graph, inputs).peak if Plan.is_possible(graph, inputs) else 0


def _plan(graph: Graph, inputs: Sequence[Array]) -> Plan:
    precisions = precisions_of(graph)
    return Plan(graph, [NodeStep(n, precisions.get(n.outputs[0])) for n in graph.nodes], inputs)


def values_in(
    graph: Graph, inputs: Sequence[Array], *, rounded: bool = False
) -> dict[Symbol, Array]:
    """`rounded`, each step is exact and then rounded to its dtype: the best that a run can be."""
    values = dict(zip(graph.inputs.values(), inputs, strict=True))
    precisions = precisions_of(graph)
    for node in graph.nodes:
        results = results_of(node, precisions.get(node.outputs[0]), values)
        for x, array in zip(node.outputs, results, strict=True):
            values[x] = convert(array, x.dtype) if rounded else array
    return values


def results_of(
    node: Node, precision: StepPrecision | None, values: Mapping[Symbol, Array]
) -> list[Array]:
    step = NodeStep(node, precision)
    with np.errstate(all="ignore"), Arithmetic(Tier.FLOAT64, without_errors("float64")).active():
        results = step.run([Result.of_input(values[x]) for x in step.operands], step.attrs)
    return [_numbers(result.value) for result in results]


def _numbers(value: Value | Array) -> Array:
    if isinstance(value, Value):
        value = arrays.to_float64(value.data, is_complex=value.is_complex)
    return np.asarray(value)


def check_fit(graph: Graph, inputs: Sequence[Array]) -> None:
    """Raises `XrefError` unless a graph's tensors are those that its steps give."""
    place = graph.name
    try:
        for x, (name, symbol) in zip(inputs, graph.inputs.items(), strict=True):
            if x.shape != symbol.shape:
                raise XrefError(
                    f"{graph.name} was traced with {name} of shape {list(symbol.shape)}, "
                    f"not {list(x.shape)}"
                )
        for node in _checked_nodes(graph, inputs):
            place = f"{node.line or graph.name}: {node.op}"
    except Invalid:
        return  # as the oracle will say
    except XrefError:
        raise
    except _MISFITS as error:
        why = " ".join(str(error).split()) or type(error).__name__
        raise XrefError(f"{place}: the graph's tensors do not fit together: {why:.200}") from None


def _checked_nodes(graph: Graph, inputs: Sequence[Array]) -> Iterator[Node]:
    """Each one just before it is run. In a large graph, each tile checks its own shape."""
    precisions = precisions_of(graph)
    values = dict(zip(graph.inputs.values(), inputs, strict=True))
    for node in graph.nodes if elements_in(graph, inputs) <= MOST_ELEMENTS else ():
        yield node
        results = results_of(node, precisions.get(node.outputs[0]), values)
        values.update(zip(node.outputs, results, strict=True))
        for x, array in zip(node.outputs, results, strict=True):
            if array.shape != x.shape and Plan.is_possible(graph, inputs):
                raise ValueError(f"it gives the shape {list(array.shape)}, not {list(x.shape)}")
        if node.op == "cast" and dtypes.canonical(node.attrs["dtype"]) != node.outputs[0].dtype:
            raise ValueError(f"it gives {node.attrs['dtype']}, not {node.outputs[0].dtype}")
