"""Where a function, as it is written in its own dtypes, loses accuracy or overflows.

Its graph is run with each step correctly rounded, and held against the exact values. An output is
spoilt if its error is far above both its dtype's precision and what one rounding of the inputs
would cause, which no formula could avoid. The blame goes back from there through spoilt operands.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.errors import Invalid, XrefError
from xref.graph import jumps
from xref.graph.editing import starting_after
from xref.graph.nodes import family_in, operator_in
from xref.graph.operator import operator_of
from xref.graph.precision import is_quantising, precisions_of
from xref.graph.values import MOST_ELEMENTS, elements_in, results_of, values_in
from xref.numerics.rounding import convert, widest
from xref.oracle.evaluate import NEITHER, EvalOptions, evaluate
from xref.records.case import Case
from xref.records.result import Instability
from xref.spec.problem import Problem

# In roundings of the coarsest dtype on the way. A sound sum in 32 bits may have many.
_SPOILT = {16: 16, 32: 256, 64: 256}
_ABOVE_CONDITION = 8
_NUDGES = 4
_LEAST_NUDGE = 2.0**-30  # float64 cannot show the effect of one of its own roundings
_MOST_IN_MPFR = 1 << 16
_COUNTING = ("cast", "arange", "linspace", "cumulative_sum")
_ADDING = ("add", "subtract", "add_scalar", "sum", "mean", "cumulative_sum")
_ROUNDINGS = ("rounding", "division", "quantization")


def instabilities(problem: Problem, written: Sequence[Array] | None = None) -> list[Instability]:
    """`written` are the function's own outputs. If they are given, the harm must show in them."""
    graph = problem.op.graph
    if graph is None or not is_examined(graph, problem.data()):
        return []
    try:
        with np.errstate(all="ignore"):
            run = _Run(graph, problem.data())
            found = [*map(run.cause_in, graph.outputs, written or repeat(None))]
    except (Invalid, XrefError):  # the rounded run may go where the exact one does not
        return []
    return [*dict.fromkeys(filter(None, found))]


def is_examined(graph: Graph, inputs: Sequence[Array]) -> bool:
    """All its tensors are held at once, several times over."""
    most = _MOST_IN_MPFR if _is_double(graph) else MOST_ELEMENTS // 2
    return elements_in(graph, inputs) <= most


def _is_double(graph: Graph) -> bool:
    return _coarsest(graph) == "float64"


def _coarsest(graph: Graph) -> str:
    floats = {dtypes.real_part(x.dtype) for x in graph.producers if x.dtype in dtypes.INEXACT}
    wide = [dtype for dtype in floats if dtypes.bits_of(dtype) >= 16] or ["float32"]
    return max(wide, key=lambda dtype: dtypes.format_of(dtype).roundoff)


class _Run:
    def __init__(self, graph: Graph, inputs: Sequence[Array]) -> None:
        self._graph, self._inputs, self._precisions = graph, inputs, precisions_of(graph)
        self._rounded = values_in(graph, inputs, rounded=True)
        self._wide = values_in(graph, inputs)

    @cached_property
    def _exact(self) -> Mapping[Symbol, Array]:
        if not _is_double(self._graph):
            return self._wide
        tensors = tuple(self._graph.producers)
        op = operator_of(Case("", (), graph=replace(self._graph, outputs=tensors)))
        found = evaluate(Problem(op, tuple(self._inputs), {}), "float64", EvalOptions(), NEITHER)
        return {**self._wide, **{x: y.exact for x, y in zip(tensors, found, strict=True)}}

    def cause_in(self, output: Symbol, written: Array | None) -> Instability | None:
        part = self._graph.giving(output)
        if not part.nodes or output.dtype not in dtypes.INEXACT:
            return None
        dtype = _coarsest(part)
        limit = _SPOILT[dtypes.bits_of(dtype)] * dtypes.format_of(dtype).roundoff
        exact, answers = self._exact[output], [self._rounded[output]]
        answers += [] if written is None else [written]
        if any(answer.shape != exact.shape for answer in answers):
            return None
        fits = np.isfinite(widest(convert(exact, output.dtype)))
        if all((fits & ~np.isfinite(widest(answer))).any() for answer in answers):
            return self._out_of_range(output)
        exact = np.where(fits, exact, np.nan)
        # What lies below the output's own range is lost to any formula.
        floor = dtypes.format_of(output.dtype).smallest_normal
        if (error := min(_error(answer, exact, floor) for answer in answers)) <= limit:
            return None
        harm = f"The output is off by {_share(error)}."
        for node in self._rounding_whole_numbers(part):
            rest = starting_after(part, node)
            values = values_in(rest, [*self._inputs, *(self._rounded[x] for x in node.outputs)])
            if _error(values[output], exact, floor) > max(limit, error / 4):
                return _of_whole_numbers(node, harm)
        if error <= _ABOVE_CONDITION * self._condition(part, floor):
            return None
        return self._loss(self._origin(output, limit), harm)

    def _rounding_whole_numbers(self, part: Graph) -> Iterator[Node]:
        """Positions and counts, which are exact in the inputs however ill-conditioned the rest."""
        for node in part.nodes:
            x = node.outputs[0]
            if node.op in _COUNTING and x.dtype in dtypes.FLOATS and not is_quantising(node):
                exact, rounded = self._exact[x], widest(self._rounded[x])
                is_whole = rounded.shape == exact.shape and (exact == np.round(exact)).all()
                if is_whole and (rounded != exact).any():
                    yield node

    def _condition(self, part: Graph, floor: float) -> float:
        """The error that comes of one rounding of every floating input."""
        random, output, squares = np.random.default_rng(0), part.outputs[0], 0.0
        scale = _LEAST_NUDGE / dtypes.format_of("float64").roundoff if _is_double(part) else 1

        def nudged(x: Symbol, array: Array) -> Array:
            if x.dtype not in dtypes.INEXACT or dtypes.bits_of(x.dtype) < 16:
                return array
            step = min(dtypes.format_of(x.dtype).roundoff * scale, 2.0**-8)
            return np.asarray(widest(array) * (1 + step * random.choice([-1, 1], array.shape)))

        for _ in range(_NUDGES):
            inputs = [*map(nudged, part.inputs.values(), self._inputs)]
            squares += _error(values_in(part, inputs)[output], self._wide[output], floor) ** 2
        return math.sqrt(squares / _NUDGES) / scale

    def _origin(self, x: Symbol, limit: float) -> Node:
        """The step that spoils sound operands."""
        while True:
            node = self._graph.producers[x]
            made = [y for y in node.operands() if y in self._graph.producers]
            effects = {y: self._effect(y, node, x) for y in made if _error(*self._both(y)) > limit}
            if max(effects.values(), default=0) <= min(_error(*self._both(x)), 1) / 4:
                return node
            x = max(effects, key=effects.__getitem__)

    def _effect(self, operand: Symbol, node: Node, result: Symbol) -> float:
        """The error of a result if only this operand has any."""
        values = {x: (self._rounded if x == operand else self._exact)[x] for x in node.operands()}
        results = results_of(node, self._precisions.get(node.outputs[0]), values)
        return _error(results[node.outputs.index(result)], self._exact[result])

    def _loss(self, node: Node, harm: str) -> Instability | None:
        x, op = node.outputs[0], operator_in(node)
        is_choice = x.dtype not in dtypes.INEXACT or any(
            y.dtype not in dtypes.INEXACT and _error(self._rounded[y], self._exact[y])
            for y in node.operands()
        )
        if is_choice or is_quantising(node) or family_in(node) in _ROUNDINGS or jumps.has_jumps(op):
            return None  # near a tie or a threshold, either side is right
        exact, rounded = self._exact[x], widest(self._rounded[x])
        if exact.shape != rounded.shape:
            return None
        if (np.isinf(rounded) & np.isfinite(exact)).any():
            return self._overflow(node, harm)
        if self._underflows(x) and not self._cancels(node):
            return _underflow(node, harm)
        if self._cancels(node):
            what = f"{node.op} cancels nearly equal numbers that were rounded to {x.dtype}."
            return Instability(node.line, node.op, "cancellation", f"{what} {harm}")
        sources = [self._graph.producers[y] for y in node.operands() if y in self._graph.producers]
        if not sources:
            return None
        source = max(sources, key=lambda n: _error(*self._both(n.outputs[0])))
        place = f" at {source.line}" * (source.line != node.line)
        what = (
            f"{node.op} magnifies the rounding of {source.op}{place} to {source.outputs[0].dtype}."
        )
        return Instability(node.line, node.op, "magnified_rounding", f"{what} {harm}")

    def _both(self, x: Symbol) -> tuple[Array, Array]:
        return self._rounded[x], self._exact[x]

    def _cancels(self, node: Node) -> bool:
        sizes = [_size(self._exact[x]) for x in node.operands()]
        return node.op in _ADDING and _size(self._exact[node.outputs[0]]) < max(sizes) / 4

    def _underflows(self, x: Symbol) -> bool:
        """Whether most of its error lies in elements below its dtype's range."""
        if x.dtype not in dtypes.INEXACT or self._rounded[x].shape != self._exact[x].shape:
            return False
        exact = self._exact[x]
        is_tiny = np.abs(exact) < dtypes.format_of(x.dtype).smallest_normal
        in_range = np.where(is_tiny, exact, widest(self._rounded[x]))
        return _error(in_range, exact) < _error(*self._both(x)) / 4

    def _out_of_range(self, x: Symbol) -> Instability:
        """The first step on the way to an infinity or a NaN that should be a number."""
        harm = "The output has NaN or infinity where the exact answer is a number."
        node = self._graph.producers[x]
        while earlier := self._not_finite_among(node):
            node = earlier
        if (zeroed := self._zeroed_before(node)) is None:
            if np.isinf(widest(self._rounded[node.outputs[0]])).any():
                return self._overflow(node, harm)
        elif self._cancels(zeroed):
            what = (
                f"{zeroed.op} cancels nearly equal numbers that were rounded, and loses them all."
            )
            return Instability(zeroed.line, zeroed.op, "cancellation", f"{what} {harm}")
        elif np.abs(self._exact[y := zeroed.outputs[0]][self._zeroed(y)]).min() < 2.0**-14:
            return _underflow(zeroed, harm)
        what = f"The roundings before {node.op} take its operand out of its domain."
        return Instability(node.line, node.op, "magnified_rounding", f"{what} {harm}")

    def _not_finite_among(self, node: Node) -> Node | None:
        """An infinity that a mask or an input brings in on purpose is in the exact values too."""
        for x in node.operands():
            if x.dtype in dtypes.INEXACT and (source := self._graph.producers.get(x)):
                rounded, exact = self._both(x)
                lost = ~np.isfinite(widest(rounded))
                if rounded.shape == exact.shape and (lost & np.isfinite(exact)).any():
                    return source
        for x in node.operands():  # beyond float64 too
            source = self._graph.producers.get(x)
            if source and x.dtype in dtypes.INEXACT and self._is_beyond_float64(source):
                return source
        return None

    def _is_beyond_float64(self, node: Node) -> bool:
        if not np.isposinf(np.abs(self._wide[node.outputs[0]])).any():
            return False
        infinite = [x for x in node.operands() if not np.isfinite(widest(self._wide[x])).all()]
        sources = (self._graph.producers.get(x) for x in infinite)
        if infinite:
            return any(source and self._is_beyond_float64(source) for source in sources)
        return node.op in ("exp", "exp2", "expm1", "sinh", "cosh", "pow", "square", "multiply")

    def _zeroed(self, x: Symbol) -> Array:
        """The elements that have become 0, or changed their sign."""
        rounded, exact = widest(self._rounded[x]), self._exact[x]
        if x.dtype not in dtypes.FLOATS or rounded.shape != exact.shape:
            return np.zeros(exact.shape, bool)
        return np.asarray((np.sign(rounded) != np.sign(exact)) & (np.abs(exact) > 0))

    def _zeroed_before(self, node: Node) -> Node | None:
        """The step that first took a divisor, or a root's or logarithm's operand, to 0 or past."""
        if not node.op.startswith(("divide", "reciprocal", "log", "sqrt", "rsqrt", "pow")):
            return None
        found, operands = None, [*node.operands()][-1:] if node.op == "divide" else node.operands()
        while made := [x for x in operands if x in self._graph.producers and self._zeroed(x).any()]:
            found = self._graph.producers[made[0]]
            operands = found.operands()
        return found

    def _overflow(self, node: Node, harm: str) -> Instability:
        x = node.outputs[0]
        sizes, largest = np.abs(self._exact[x]), dtypes.format_of(x.dtype).largest
        reached = np.max(sizes[np.isfinite(sizes)], initial=0)
        how_far = f"reaches {reached:.3g}, and " * bool(reached > largest)
        what = f"{node.op} {how_far}overflows {x.dtype}, which ends at {largest:.5g}."
        return Instability(node.line, node.op, "overflow", f"{what} {harm}")


def _underflow(node: Node, harm: str) -> Instability:
    what = f"{node.op} gives numbers that are too small for {node.outputs[0].dtype}."
    return Instability(node.line, node.op, "underflow", f"{what} {harm}")


def _of_whole_numbers(node: Node, harm: str) -> Instability:
    dtype = node.outputs[0].dtype
    most = 2 ** dtypes.format_of(dtype).precision
    what = f"{node.op} rounds whole numbers above {most}, which {dtype} cannot all hold."
    return Instability(node.line, node.op, "rounded_integers", f"{what} {harm}")


def _error(found: Array, exact: Array, floor: float = 0.0) -> float:
    """Relative: of the tensor as a whole, or that which half of its elements have."""
    if found.shape != exact.shape:
        return math.inf
    found, exact = (
        x.astype(np.complex128 if x.dtype.kind == "c" else float) for x in (found, exact)
    )
    is_finite = np.isfinite(exact)
    apart, sizes = np.abs(found - exact)[is_finite], np.abs(exact)[is_finite]
    if not np.isfinite(apart).all():
        return math.inf
    if not apart.any():
        return 0.0
    sizes = np.maximum(sizes, floor)
    each = np.where(apart > 0, apart / sizes, 0)
    return float(max(np.divide(_size(apart), _size(sizes)), np.quantile(each, 0.5, method="lower")))


def _size(array: Array) -> float:
    """The root mean square of its finite elements."""
    sizes = np.abs(widest(array)).astype(float)
    sizes = sizes[np.isfinite(sizes)]
    largest = sizes.max(initial=0)
    return float(largest * np.sqrt(np.mean((sizes / largest) ** 2))) if largest else 0.0


def _share(error: float) -> str:
    if error >= 10:
        return "many times its size"
    return f"{error:.0%}" if error >= 0.01 else f"{error:.1e} of its size"
