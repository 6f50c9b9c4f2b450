"""What a case will cost to judge, from how the reference's steps grow at small sizes.

No clock has a say, so that a seed gives the same cases on any machine.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import Self

from xref.base import dtypes
from xref.base.arrays import numpy_dtype
from xref.base.graph import Node
from xref.commands.fuzz.cases import Cost, Space
from xref.commands.fuzz.shapes import Sizes
from xref.graph.nodes import attributes_of, operator_in
from xref.oracle import expect
from xref.oracle.tiles import Cutter
from xref.spec.problem import Problem

_PROBE = 64
_ELEMENTS_PER_STEP = 5000  # what a step costs however small it is
_COST_OF_MPFR = 256  # which float64 is judged in, and complex numbers often are


def steps_of(problem: Problem) -> list[float]:
    """The elements of each step, where an operator has one within it and one for its outputs."""
    if graph := problem.op.graph:
        return [elements for node in graph.nodes for elements in _steps_of_node(node)]
    return [_within(problem), sum(output.size for output in expect(problem, lazily=True).outputs)]


def _steps_of_node(node: Node) -> tuple[float, float]:
    op = operator_in(node)
    inputs = node.arguments(lambda x: np.broadcast_to(np.zeros((), numpy_dtype(x.dtype)), x.shape))
    inputs += [None] * (len(op.signature.tensors) - len(inputs))
    within = _within(Problem(op, tuple(inputs), attributes_of(node, op)))
    return within, sum(math.prod(x.shape) for x in node.outputs)


def _within(problem: Problem) -> float:
    """As attention's scores are. It is 0 if the operator declares no such step."""
    cutter = Cutter.of(problem)
    is_declared = cutter and (cutter.tiling.steps or cutter.tiling.elements)
    return cutter.steps(cutter.lengths) if cutter and is_declared else 0


@dataclass(frozen=True)
class _Probe:
    sizes: Sizes
    steps: Sequence[float]


@dataclass(frozen=True)
class _PowerLaw:
    factor: float
    powers: Mapping[str, int]

    def at(self, sizes: Sizes) -> float:
        return self.factor * math.prod(sizes[name] ** n for name, n in self.powers.items())

    @classmethod
    def fitted(
        cls, probes: Mapping[str, Sequence[_Probe]], amount: Callable[[_Probe], float], unknown: int
    ) -> Self:
        """`unknown` is the power of a name that could not be probed at two sizes."""
        powers = dict.fromkeys(probes, unknown)
        for name, found in probes.items():
            if len(found) == 2:
                low, high = found
                ratio = max(amount(high), 1) / max(amount(low), 1)
                growth = math.log(ratio, high.sizes[name] / low.sizes[name])
                # Mostly rounded up, as lower powers still weigh at small sizes.
                powers[name] = max(math.ceil(growth - 0.3), 0)
        volume = cls(1, powers).at
        factors = [amount(one) / volume(one.sizes) for found in probes.values() for one in found]
        return cls(min(factors, default=1), powers)


def cost_in(space: Space, measure: Callable[[Sizes], Sequence[float] | None]) -> Cost:
    """In elements. `measure` gives the steps, or None for sizes that the reference rejects."""
    small, probes = space.small_sizes(), {}
    for name in small:
        tried = ({**small, name: size} for size in _probed_sizes(space, name))
        measured = ((sizes, measure(sizes)) for sizes in tried if space.shapes.admits(sizes))
        probes[name] = [_Probe(sizes, steps) for sizes, steps in measured if steps is not None]
    counts = {len(probe.steps) for found in probes.values() for probe in found}
    # Where Python loops over a size, the steps of two probes do not correspond.
    parts = [slice(n, n + 1) for n in range(*counts)] if len(counts) == 1 else [slice(None)]

    def law_of(part: slice) -> _PowerLaw:
        return _PowerLaw.fitted(probes, lambda probe: sum(probe.steps[part]), unknown=2)

    laws, count = [*map(law_of, parts)], _PowerLaw.fitted(probes, lambda p: len(p.steps), unknown=0)

    def cost(dtype: str, sizes: Sizes) -> float:
        further_steps = max(count.at(sizes) - count.at(small), 0)
        elements = space.shapes.elements(sizes) + sum(law.at(sizes) for law in laws)
        elements *= _COST_OF_MPFR if dtype in ("float64", *dtypes.COMPLEX) else 1
        return elements + further_steps * _ELEMENTS_PER_STEP

    return cost


def _probed_sizes(space: Space, name: str) -> list[int]:
    least = space.shapes.choices[name][0]
    high = space.nearest(name, max(_PROBE, 2 * least))
    low = space.nearest(name, high // 2)
    return sorted({low if low < high else least, high})
