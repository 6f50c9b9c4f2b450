"""The case that a named function poses on some inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from xref.base import dtypes
from xref.base.arrays import Array
from xref.base.graph import Graph, Recording, Symbol
from xref.engine.as_written import AsWritten
from xref.engine.functions import WorkerFunction
from xref.engine.inputs import checked, materialise
from xref.errors import Invalid, XrefError
from xref.graph.indices import index_limit
from xref.graph.out_dtype import with_casts
from xref.graph.tracing import case_of
from xref.records.case import Case, Input
from xref.records.out_dtype import OutDtype
from xref.runtime.messages import RunFunction
from xref.runtime.wire import Tensor


def arrays_of(tensors: Sequence[Input], seed: int) -> list[Array]:
    """The data of inputs that belong to no operator."""
    symbols = {str(n): Symbol(n, x.view_shape, x.dtype) for n, x in enumerate(tensors)}
    taking_them = Graph("", symbols, (), (*symbols.values(),))
    return materialise(checked(Case("", tuple(tensors), {}, seed, graph=taking_them))).data()


@dataclass(frozen=True)
class FunctionCall:
    function: WorkerFunction
    arguments: tuple[Input, ...]
    keywords: Mapping[str, Any]
    seed: int = 0
    out_dtype: OutDtype = None

    def case(self, *, as_graph: bool = True) -> Case:
        """Its inputs are the arguments, and then the parameters and constants."""
        try:
            recording = self._recording()
        except Invalid as refusal:
            raise XrefError(f"{self.function.target} refuses these inputs: {refusal}") from None
        recording = replace(recording, graph=with_casts(recording.graph, self.out_dtype))
        case = case_of(recording, as_graph=as_graph)
        if case.graph is None:
            return case
        constants = case.inputs[len(self.arguments) :]
        return replace(case, inputs=self.arguments + constants, seed=self.seed)

    def as_written(self) -> AsWritten:
        function, worker = self.function, self.function.worker
        tensors = [*map(Tensor.of, arrays_of(self.arguments, self.seed))]
        request = RunFunction(function.framework, worker.reference.device, self.keywords, tensors)
        version = worker.handshake().version
        return AsWritten(function.ask(request), worker.reference.name, version, lambda: worker)

    def with_valid_indices(self) -> "FunctionCall":
        """Seeded integers get a range that fits the axes which they index."""
        places = [
            place
            for place, x in enumerate(self.arguments)
            if x.is_seeded and x.dtype in dtypes.INTEGERS
        ]
        for call in self._with_ranges(places) if places else ():
            with suppress(Invalid):
                call._recording()
                return call
        return self

    def _with_ranges(self, places: Sequence[int]) -> Iterator["FunctionCall"]:
        """Ever narrower ones, as the function may work its indices out of these integers."""
        for first_try in ((0, 0), (1, 1)):
            with suppress(Invalid):
                graph = self._with(dict.fromkeys(places, first_try))._recording().graph
                break
        else:
            return
        symbols = [*graph.inputs.values()]
        limits = {n: limit for n in places if (limit := index_limit(graph, symbols[n]))}
        yield self._with({n: (0, limit - 1) for n, limit in limits.items()})
        sizes = {size for x in (*symbols, *graph.producers) for size in x.shape if size}
        for size in sorted({*sizes, 2, 1}, reverse=True):
            yield self._with({n: (0, min(size, limits.get(n, size)) - 1) for n in places})

    def _with(self, ranges: Mapping[int, tuple[int, int]]) -> "FunctionCall":
        pairs = enumerate(self.arguments)
        return replace(
            self, arguments=tuple(replace(x, range=ranges.get(n, x.range)) for n, x in pairs)
        )

    def _recording(self) -> Recording:
        return self.function.trace(arrays_of(self.arguments, self.seed), self.keywords)
