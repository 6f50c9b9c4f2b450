"""A program's drift as it runs: its modules' own tensors, against those of the other runs."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from xref.base.calls import Site
from xref.base.drift import Boundary, DriftListener
from xref_adapters.torch_adapter.tracing.tensors import tensors_in
from xref_adapters.torch_adapter.watching.compiled.graph import Graph, ReferenceOf
from xref_adapters.torch_adapter.watching.compiled.wrapping import GraphHandler
from xref_adapters.torch_adapter.watching.drift.boundaries import tensors_by_path, visiting
from xref_adapters.torch_adapter.watching.drift.follower import Follower
from xref_adapters.torch_adapter.watching.drift.shadows import is_rounded
from xref_adapters.torch_adapter.watching.interception import Handler, reason_of, unwatched
from xref_adapters.torch_adapter.watching.sites import names_in


class _Thread(threading.local):
    depth = 0


@contextmanager
def tracking(
    listener: DriftListener | None,
    aside: ThreadPoolExecutor,
    reference_of: ReferenceOf,
    watch: Handler,
    watch_graph: GraphHandler,
) -> Iterator[tuple[Handler, GraphHandler]]:
    """Gives handlers that do what these two do, and also tell the listener if there is one."""
    if listener is None:
        yield watch, watch_graph
        return
    tracker = _Tracker(Follower(listener, aside, reference_of), reference_of, watch, watch_graph)
    with visiting(tracker):
        yield tracker.handle, tracker.handle_graph


class _Tracker:
    def __init__(
        self, follower: Follower, reference_of: ReferenceOf, watch: Handler, graphs: GraphHandler
    ) -> None:
        self.follower, self.here = follower, _Thread()
        self._reference_of, self._watch, self._watch_graph = reference_of, watch, graphs
        self._names, self._order = WeakIdKeyDictionary(), itertools.count()

    def enter(self, module: Any, arguments: Any) -> None:
        here, follower = self.here, self.follower
        here.depth += 1
        if follower.here.is_paused or follower.here.originals is not None:
            return
        if here.depth == 1:
            follower.here.doubts.clear()
            # A checkpoint runs its module again in the backward pass.
            if torch._C._current_autograd_node() or not follower.listener.is_due(id(module)):
                return
        elif not follower.is_following:
            return
        if module not in self._names:
            self._names.update(
                {module: module.name} if isinstance(module, Graph) else names_in(module)
            )
        modules, name = follower.here.modules, self._names[module]
        if modules:
            self._compare(Boundary(modules[-1], name), arguments)
        modules.append(name)

    def leave(self, module: Any, result: Any) -> None:
        self.here.depth -= 1
        if self.follower.is_following and self.follower.here.originals is None:
            self._compare(Boundary(self.follower.here.modules[-1]), result)
            self.follower.here.modules.pop()

    def _compare(self, boundary: Boundary, nest: Any) -> None:
        follower, order = self.follower, next(self._order)
        follower.drop_stale(tensors := [*tensors_by_path(nest).values()])
        tensors = [x for x in tensors if x in follower.shadows]
        doubt = follower.gravest_doubt()

        def compare() -> None:
            follower.listener.compare(boundary, order, [*map(follower.versions, tensors)], doubt)

        try:
            if tensors:
                follower.aside(compare, tensors)
        except Exception as error:  # no failure of xref's may end the program
            follower.lose(Site("the comparison", boundary.module), reason_of(error))

    def handle(
        self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        if self.follower.here.originals is None:  # a rehearsal is no part of the program
            run = partial(self._watch, operator, args, kwargs, run)
        return self.follower.handle(operator, args, kwargs, run)

    def handle_graph(self, graph: Graph, run: Callable[[], Any], args: Sequence[Any]) -> Any:
        """Fused kernels never reach the dispatcher, so the other runs take the graph's steps."""
        follower, shadows = self.follower, self.follower.shadows
        if not self.here.depth:
            return self._as_a_model(graph, run, args)
        if not follower.is_following:
            return self._watch_graph(graph, run, args)
        expected = written = None
        with unwatched(), torch._C.DisableTorchFunction():
            try:
                expected, written = self._rehearsed(graph, args)
            except Exception as error:  # no failure of xref's may end the program
                follower.lose(Site(graph.name, follower.here.modules[-1]), reason_of(error))
        with follower.paused():
            result = self._watch_graph(graph, run, args)

        def adopt() -> None:
            if expected is None or written is None:
                return
            for real, ours in [
                *zip(tensors_in(result), expected, strict=False),
                *zip(written, written, strict=True),
            ]:
                if is_rounded(real) and ours in shadows and real.shape == ours.shape:
                    shadows.write(real, [x.clone() for x in shadows.read(ours)])

        follower.aside(adopt, tensors_in(result))
        return result

    def _as_a_model(self, graph: Graph, run: Callable[[], Any], args: Sequence[Any]) -> Any:
        """A compiled function hides the modules that it calls."""
        result = None
        self.enter(graph, args)
        try:
            result = self.handle_graph(graph, run, args)
        finally:
            with unwatched(), torch._C.DisableTorchFunction():
                self.leave(graph, result)
        return result

    def _rehearsed(self, graph: Graph, args: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The graph's outputs, and the inputs that it writes, of which only the shadows change."""
        follower, outer = self.follower, self.follower.here
        modules, doubts, inputs = outer.modules, outer.doubts, tensors_in(args)
        graph.need_known(args)
        originals = dict.fromkeys(x.untyped_storage() for x in inputs)
        # `data` has no history, and counts its versions apart.
        aliases = [x.data if isinstance(x, torch.Tensor) else x for x in args]

        def rehearse() -> list[Any]:
            here = follower.here
            here.modules, here.doubts, here.originals = modules, doubts, originals
            here.notes_doubts = True
            return tensors_in(graph.run(aliases, self._reference_of))

        try:
            outputs = graph.in_a_new_thread(rehearse, args)
        finally:
            for storage, original in originals.items():
                if original is not None:
                    storage.copy_(original)
        return outputs, [x for x in inputs if originals[x.untyped_storage()] is not None]
