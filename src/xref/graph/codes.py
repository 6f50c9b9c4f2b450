"""A function's quantised outputs, judged as the catalogue's are: by the values behind the codes.

The steps from such a value to its code are taken out of the graph, and become its `Coding`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.graph.precision import StepPrecision, is_quantising
from xref.numerics.codes import Coding, RoundMode, range_of
from xref.numerics.value import Value, where
from xref.spec import Output

_MOVES = ("reshape", "permute_dims", "transpose", "narrow", "slice", "broadcast_to", "asarray")
_ROUNDINGS: dict[str, RoundMode] = {
    "round": "nearest",
    "trunc": "trunc",
    "floor": "floor",
    "ceil": "ceil",
}
_SCALING = ("multiply", "divide")
_BESIDE_SCALING = (
    *("cast", "clip", "repeat", "reciprocal", "add", "subtract"),
    *(f"{name}_scalar" for name in ("add", "subtract", "multiply", "divide", "lerp")),
)
# The steps that are put in stand for exact ones.
_EXACT = StepPrecision("float64")
# A value goes this part of the way to its rounding, so that a shifted tie keeps its side.
_NUDGE = 2.0**-30


@dataclass(frozen=True)
class _Chain:
    """How an output's codes come about."""

    coding: Coding
    source: Symbol  # the value that is rounded
    rounded: Symbol | None  # the whole numbers that this gives, if a zero point is added to them
    kept: Sequence[tuple[Node, Symbol]]  # the moves and shifts in order, each with its operand


def unrounded(
    graph: Graph, precisions: Mapping[Symbol, StepPrecision]
) -> tuple[Graph, Mapping[Symbol, StepPrecision], list[Coding | None]]:
    """The graph that gives the values behind its codes, and each output's coding, if it has one."""
    chains = [_chain(graph, x) for x in graph.outputs]
    if not any(chains):
        return graph, precisions, [None] * len(chains)
    numbers, added, outputs = _new_numbers(graph), [], []

    def call(node: Node, dtype: str) -> Symbol:
        result = Symbol(next(numbers), node.outputs[0].shape, dtype)
        added.append(replace(node, outputs=(result,)))
        return result

    for x, chain in zip(graph.outputs, chains, strict=True):
        x = chain.source if chain else x
        if chain and chain.rounded:
            x = call(Node("lerp_scalar", (x, chain.rounded), {"weight": _NUDGE}, (x,)), x.dtype)
        for node, operand in chain.kept if chain else ():
            x = call(_with_operand(node, operand, x), x.dtype)
        outputs.append(x)
    exact = {node.outputs[0]: _EXACT for node in added}
    graph = replace(graph, nodes=(*graph.nodes, *added)).giving(*outputs)
    return graph, {**precisions, **exact}, [chain.coding if chain else None for chain in chains]


def _chain(graph: Graph, output: Symbol) -> _Chain | None:
    """From the output backwards."""
    is_integer = output.dtype in dtypes.INTEGERS
    if not (
        output.dtype in dtypes.SMALL_FLOATS or (is_integer and dtypes.bits_of(output.dtype) <= 16)
    ):
        return None
    x, low, high = output, -math.inf, math.inf
    kept: list[tuple[Node, Symbol]] = []
    found, is_cast, is_shifted = None, False, False

    def chain(source: Symbol, mode: RoundMode, rounded: Symbol | None = None) -> _Chain:
        # The cast that follows a clamp rounds its ends too.
        ends = Coding(output.dtype, -math.inf, math.inf, "trunc" if is_integer else mode)(
            np.array([low, high])
        )
        ends = np.where(np.isinf([low, high]), [low, high], ends)
        coding = Coding(output.dtype, float(ends[0]), float(ends[1]), mode)
        return _Chain(coding, source, rounded, kept[::-1])

    while (node := graph.producers.get(x)) and (operands := [*node.operands()]):
        inner = operands[0]
        if node.op in _MOVES:
            kept.append((node, inner))
        elif not is_shifted and (clamp := _clamp(graph, node)):
            inner, *ends = clamp
            low, high = (min(max(end, low), high) for end in ends)
        elif is_quantising(node) and not is_cast and dtypes.bits_of(inner.dtype) >= 16:
            if inner.dtype not in dtypes.FLOATS:
                return None
            is_cast = True
        elif not is_cast:
            is_narrowing = node.op == "cast" and is_integer and inner.dtype in ("int32", "int64")
            if not is_narrowing:
                return None
        elif is_integer and node.op in _ROUNDINGS and not node.attrs.get("decimals"):
            return chain(inner, _ROUNDINGS[node.op], x if is_shifted else None)
        elif is_integer and (shifted := _shifted(graph, node)):
            kept.append((node, inner := shifted))
            is_shifted = True
        else:
            break
        x = inner
        if is_cast and not is_shifted:
            found = chain(x, "trunc" if is_integer else "nearest")
    return found


def _clamp(graph: Graph, node: Node) -> tuple[Symbol, float, float] | None:
    """What a node clamps between two numbers, and those."""

    def number(x: Any) -> Any:
        made = graph.producers.get(x) if isinstance(x, Symbol) and not x.shape else None
        return made.attrs["fill_value"] if made and made.op == "full" else x

    given: list[Any] = [*node.inputs, None, None]
    if node.op == "clip":
        x, low, high = (
            given[0],
            given[1] or node.attrs.get("min"),
            given[2] or node.attrs.get("max"),
        )
    elif node.op in ("maximum", "minimum"):
        x, end = given[:2] if isinstance(number(given[0]), Symbol) else given[1::-1]
        low, high = (end, None) if node.op == "maximum" else (None, end)
    else:
        return None
    low, high = (
        number(-math.inf if low is None else low),
        number(math.inf if high is None else high),
    )
    are_numbers = not (isinstance(low, Symbol) or isinstance(high, Symbol))
    return (x, low, high) if are_numbers and low <= high else None


def _shifted(graph: Graph, node: Node) -> Symbol | None:
    """What a node adds whole numbers to."""
    first, *others = node.operands()
    if node.op in ("add_scalar", "subtract_scalar"):
        return first if float(node.attrs["value"]).is_integer() else None
    if node.op not in ("add", "subtract") or node.attrs:
        return None
    pairs = [(first, others[0]), (others[0], first)][: 2 if node.op == "add" else 1]
    shifts = (
        x for x, other in pairs if x.shape == node.outputs[0].shape and _is_whole(graph, other)
    )
    return next(shifts, None)


def _is_whole(graph: Graph, x: Symbol) -> bool:
    if x.dtype in dtypes.INTEGERS or (node := graph.producers.get(x)) is None:
        return x.dtype in dtypes.INTEGERS
    if node.op in (*_MOVES, "cast", "negative"):
        return _is_whole(graph, next(node.operands()))
    if clamp := _clamp(graph, node):
        return all(math.isinf(end) or end == int(end) for end in clamp[1:]) and _is_whole(
            graph, clamp[0]
        )
    return node.op in _ROUNDINGS and not node.attrs.get("decimals")


def as_codes(output: Output, coding: Coding) -> Output:
    """Of the values behind codes. What is not clamped may leave the dtype's range."""
    value, (low, high) = output.value, range_of(coding.dtype)
    assert isinstance(value, Value)
    numbers, marks = value.nearest(), Output(value)
    if coding.dtype in dtypes.INTEGERS:
        codes = coding(numbers)
        marks = Output(value, open=~((low <= codes) & (codes <= high)))
    elif (form := dtypes.format_of(coding.dtype)).has_infinity:
        return replace(output, coding=coding)
    elif form.saturates:
        marks = Output(value, open=np.isnan(numbers))
    else:  # Past its largest number such a format gives NaN or saturates, and both are in use.
        clamped, margin = np.clip(numbers, coding.low, coding.high), 1 + form.roundoff / 4
        marks = Output(value, customary=(clamped > high * margin) | (clamped < low * margin))
    coding = replace(coding, low=max(coding.low, low), high=min(coding.high, high))
    value = where(marks.open, 0, value) if np.any(marks.open) else value  # type: ignore[arg-type]
    return replace(output.with_marks_of(marks), value=value, coding=coding)


def scales_in(graph: Graph, codings: Sequence[Coding | None]) -> Mapping[Node, Symbol]:
    """The steps that scale a value for its codes, or codes back, each with its scale."""
    coded = (x for x, coding in zip(graph.outputs, codings, strict=False) if coding)
    last = {x for output in coded for x in _behind(graph, output, ())}
    found = {}
    for node in (node for node in graph.nodes if node.op in _SCALING):
        x, scale = sorted(node.operands(), key=lambda x: -math.prod(x.shape))
        held = {y.dtype for y in _behind(graph, x, ())} - {"bool"}
        if node.outputs[0] in last or min(map(dtypes.bits_of, held), default=16) <= 8:
            found[node] = scale
    return found


def _behind(graph: Graph, x: Symbol, scaling: Sequence[str] = _SCALING) -> Iterator[Symbol]:
    """x, and the tensors that it is only a scaled, shifted or moved form of."""
    seen, pending = {x}, [x]
    while pending:
        yield (x := pending.pop())
        node = graph.producers.get(x)
        if node and node.op in (*_MOVES, *_ROUNDINGS, *_BESIDE_SCALING, *scaling):
            pending += [y for y in node.operands() if y not in seen]
            seen.update(pending)


def with_scales_of(
    answer: Sequence[Array | None], graph: Graph, precisions: Mapping[Symbol, StepPrecision]
) -> tuple[Graph, Mapping[Symbol, StepPrecision], list[Array]] | None:
    """The graph whose codes go by the scales that an answer shows, and those as further inputs."""
    chains = [
        _chain(graph, x) for x, got in zip(graph.outputs, answer, strict=True) if got is not None
    ]
    scaled = [(chain.source, {*_behind(graph, chain.source)}) for chain in chains if chain]
    numbers, given, precisions, done = _new_numbers(graph), [], dict(precisions), set()
    for output, got in zip(graph.outputs, answer, strict=True):
        scale, path = _stored_from(graph, output)
        size = math.prod(scale.shape)
        is_scale = any(scale in behind and size < math.prod(x.shape) for x, behind in scaled)
        is_scale &= scale in graph.producers and {scale.dtype, output.dtype} <= {*dtypes.FLOATS}
        if got is None or not is_scale or scale in done:
            continue
        shown = replace(output, number=next(numbers))
        moved = replace(shown, number=next(numbers), shape=scale.shape)
        used = replace(scale, number=next(numbers))
        added = (
            Node("reshape", (shown,), {"shape": [*scale.shape]}, (moved,)),
            Node("cast", (moved,), {"dtype": scale.dtype}, (used,)),
        )
        precisions |= dict.fromkeys([moved, used], _EXACT)
        if output.dtype not in dtypes.SMALL_FLOATS:  # a kernel may have had it unrounded
            coarser = max(
                output.dtype, scale.dtype, key=lambda name: dtypes.format_of(name).roundoff
            )
            precisions[used] = StepPrecision(coarser, frozenset([moved]))
        nodes = (node if node in path else _with_operand(node, scale, used) for node in graph.nodes)
        inputs = {**graph.inputs, f"output {graph.outputs.index(output)}": shown}
        graph = replace(graph, inputs=inputs, nodes=(*added, *nodes))
        given.append(got)
        done.add(scale)
    return (graph, precisions, given) if given else None


def _stored_from(graph: Graph, x: Symbol) -> tuple[Symbol, list[Node]]:
    """What an output is a copy of, in another shape or wide dtype, and the steps that copy it."""
    path = []
    while (node := graph.producers.get(x)) and node.op in ("reshape", "cast"):
        if is_quantising(node):
            break
        path.append(node)
        x = next(node.operands())
    return x, path


def _with_operand(node: Node, old: Symbol, new: Symbol) -> Node:
    if old not in node.operands():
        return node
    inputs = node.arguments(lambda x: new if x == old else x)
    return replace(node, inputs=tuple(tuple(x) if isinstance(x, list) else x for x in inputs))


def _new_numbers(graph: Graph) -> Iterator[int]:
    return count(max(x.number for x in (*graph.inputs.values(), *graph.producers)) + 1)
