"""Which values an integer input may have, if the function uses it as an index."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Node, Symbol
from xref.graph.steps import NodeStep
from xref.spec.draw import Draw
from xref.spec.signature import Role


@dataclass
class _WatchedDraw(Draw):
    """Notes the limits that an operator's domain draws its indices below."""

    limits: list[int] = field(default_factory=list)

    def below(self, limit: int) -> Array:
        self.limits.append(limit)
        return super().below(limit)


def index_limit(graph: Graph, source: Symbol) -> int | None:
    """The shortest of the axes that it indexes, by itself or through other integers."""
    derived, limits = {source}, list[int]()
    for node in graph.nodes:
        if not derived.isdisjoint(node.operands()):
            limits += _limits_in(node, derived)
            derived.update(x for x in node.outputs if x.dtype in dtypes.INTEGERS)
    return min(limits, default=None)


def _limits_in(node: Node, derived: set[Symbol]) -> Iterator[int]:
    step = NodeStep(node, None)
    pairs = [*zip(step.parameters, step.operands, strict=True)]
    shapes = {parameter.name: x.shape for parameter, x in pairs}
    for parameter, x in pairs:
        domain = step.op.domain_of(parameter.name)
        if x in derived and parameter.role is Role.INDEX and callable(domain):
            draw = _WatchedDraw(x.shape, "int64", shapes, step.attrs, (0,))
            with suppress(LookupError, ValueError):
                drawn = domain(draw)
                is_axis = draw.limits and min(draw.limits) < 2**31
                yield min(draw.limits) if is_axis else int(drawn.max(initial=0)) + 1
