"""What a case will cost to judge, from how the reference's steps grow at small sizes.

No clock has a say, so that a seed gives the same cases on any machine.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.base.graph import Node
from xref.commands.fuzz.cases import Space
from xref.commands.fuzz.shapes import Sizes
from xref.graph.nodes import attributes_of, operator_in
from xref.oracle.tiles import Cutter
from xref.spec.problem import Problem

_PROBES = (32, 64)
_ELEMENTS_PER_STEP = 5000  # what a step costs however small it is


class Work(NamedTuple):
    elements: float
    steps: int  # which grow with a size that Python loops over


def work_of(problem: Problem) -> Work:
    if graph := problem.op.graph:
        return Work(sum(map(_elements_of_node, graph.nodes)), len(graph.nodes))
    return Work(_elements(problem), 1)


def _elements_of_node(node: Node) -> float:
    op = operator_in(node)
    inputs = node.arguments(lambda x: np.broadcast_to(np.zeros((), numpy_dtype(x.dtype)), x.shape))
    inputs += [None] * (len(op.signature.tensors) - len(inputs))
    inner = _elements(Problem(op, tuple(inputs), attributes_of(node, op)))
    return max(inner, *(math.prod(x.shape) for x in node.outputs))


def _elements(problem: Problem) -> float:
    """Of its largest step, which may be no input, as attention's scores are not."""
    cutter = Cutter.of(problem)
    largest = max((array.size for _, array in problem.tensors()), default=0)
    return max(largest, cutter.steps(cutter.lengths) if cutter and largest else 0)


@dataclass(frozen=True)
class _PowerLaw:
    factor: float
    powers: Mapping[str, int]

    def at(self, sizes: Sizes) -> float:
        return self.factor * math.prod(sizes[name] ** n for name, n in self.powers.items())

    @classmethod
    def fitted(
        cls, probes: Mapping[str, Sequence[tuple[Sizes, float]]], least: int, unknown: int
    ) -> "_PowerLaw":
        powers = dict.fromkeys(probes, unknown)
        for name, found in probes.items():
            if len(found) == len(_PROBES):
                (low, less), (high, more) = found
                doublings = math.log2(high[name] / low[name])
                growth = math.log2(max(more, 1) / max(less, 1)) / doublings if doublings else 0
                # Rounded up, as lower powers still weigh at small sizes.
                powers[name] = max(math.ceil(growth - 0.05), least)
        volume = cls(1, powers).at
        factors = [amount / volume(sizes) for found in probes.values() for sizes, amount in found]
        return cls(min(factors, default=1), powers)


def cost_in(space: Space, measure: Callable[[Sizes], Work | None]) -> Callable[[Sizes], float]:
    """In elements. `measure` gives None for sizes that the reference rejects."""
    small = {name: space.nearest(name, 4) for name in space.shapes.choices}
    small = small if space.shapes.admits(small) else {**space.small_sizes()}
    probes: dict[str, list[tuple[Sizes, Work]]] = {}
    for name in small:
        tried = ({**small, name: space.nearest(name, size)} for size in _PROBES)
        admitted = filter(space.shapes.admits, tried)
        probes[name] = [(sizes, work) for sizes in admitted if (work := measure(sizes))]

    def law(part: str, least: int, unknown: int) -> _PowerLaw:
        amounts = {n: [(s, getattr(work, part)) for s, work in probes[n]] for n in probes}
        return _PowerLaw.fitted(amounts, least, unknown)

    elements, steps = law("elements", least=1, unknown=2), law("steps", least=0, unknown=0)
    fixed = steps.at(small)  # the steps that every case has

    def cost(sizes: Sizes) -> float:
        more_steps = max(steps.at(sizes) - fixed, 0) * _ELEMENTS_PER_STEP
        return max(elements.at(sizes), space.shapes.elements(sizes)) + more_steps

    return cost
