"""Hands each call of a compiled graph to a listener, and then its backward pass."""

import re
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from xref.base.calls import Listener, RecordedCall, Site
from xref.base.graph import Recording
from xref_adapters.torch_adapter.precision import reduced_precision_of
from xref_adapters.torch_adapter.tracing.tensors import is_plain, tensors_in, to_array
from xref_adapters.torch_adapter.watching.compiled.gradients import Tap
from xref_adapters.torch_adapter.watching.compiled.graph import NAME, Graph, ReferenceOf
from xref_adapters.torch_adapter.watching.copies import Copy
from xref_adapters.torch_adapter.watching.interception import is_watched, reason_of, unwatched
from xref_adapters.torch_adapter.watching.sites import Places


@dataclass(frozen=True)
class _Before:
    recording: Recording
    written: Sequence[int]
    why_no_gradient: str
    copies: Sequence[Copy]
    precision: str | None


@dataclass
class GraphWatcher:
    listener: Listener
    places: Places
    aside: ThreadPoolExecutor
    reference_of: ReferenceOf

    def handle(self, graph: Graph, run: Callable[[], Any], args: Sequence[Any]) -> Any:
        inputs, before = tensors_in(args), None
        with unwatched(), torch._C.DisableTorchFunction():
            place, is_backward = self.places.here()
            site = place.site_of(graph.name, is_backward)
            forms = [(x.shape, x.stride(), x.dtype) if is_plain(x) else None for x in inputs]
            signature = place.identity, id(graph), hash(tuple(forms))
            if self.listener.is_due(site, signature):
                before = self._before(site, signature, graph, args)
            tap = Tap(inputs)
        try:
            result = run()
        except BaseException as error:
            if before:
                self.listener.leave(site, signature, f"it raised {type(error).__name__}")
            raise
        with unwatched(), torch._C.DisableTorchFunction():
            outputs = [
                *tensors_in(result),
                *(inputs[n] for n in (before.written if before else ())),
            ]
            if before:
                self._judge(site, signature, before, inputs, outputs)
            # Weights are borrowed, and a step of the optimiser may come inside a backward pass.
            copies = before.copies if before else ()
            borrowed = [(c, x) for c, x in zip(copies, inputs, strict=False) if c.sums is not None]
            backward = site._replace(is_backward=True), signature, graph.reason, before, borrowed
            tap.attach(outputs, partial(self._judge_gradients, *backward), keeps=bool(before))
        return result

    def _before(
        self, site: Site, signature: Hashable, graph: Graph, args: Sequence[Any]
    ) -> _Before | None:
        inputs = tensors_in(args)
        try:
            recorded = graph.recorded(args, self.reference_of)
        except Exception as error:  # no failure of xref's may end the program
            graph.reason = re.sub(f"^{NAME}: | in {NAME}", "", reason_of(error))
            self.listener.leave(site, signature, graph.reason)
            return None
        graph.reason, recording = "", recorded.recording
        copies = [
            Copy.of(x, may_borrow=isinstance(x, torch.nn.Parameter) and n not in recorded.written)
            for n, x in enumerate(inputs)
        ]
        arrays = [*(x.array for x in copies), *recording.arrays[len(copies) :]]
        kinds = {"conv" if "conv" in x.op else "mm" for x in recording.graph.nodes}
        precision = max(
            filter(None, (reduced_precision_of(x, inputs) for x in kinds)), default=None
        )
        return _Before(
            replace(recording, arrays=arrays),
            recorded.written,
            recorded.why_no_gradient,
            copies,
            precision,
        )

    def _judge(
        self,
        site: Site,
        signature: Hashable,
        before: _Before,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        if not all(map(is_plain, outputs)):
            return self.listener.leave(site, signature, "it gives no dense tensor of a known dtype")
        names = before.recording.graph.inputs
        changed = [
            name
            for n, (name, x, copy) in enumerate(zip(names, inputs, before.copies, strict=False))
            if n not in before.written and copy.differs_from(x)
        ]
        call = RecordedCall(before.recording, [*map(to_array, outputs)], before.precision, changed)
        return self.aside.submit(self.listener.judge_call, site, signature, call).result()

    def _judge_gradients(
        self,
        site: Site,
        signature: Hashable,
        reason: str,
        before: _Before | None,
        borrowed: Sequence[tuple[Copy, Any]],
        upstream: list[Any],
        gradients: dict[int, Any],
    ) -> None:
        """A backward pass is judged if its forward call was."""
        if not is_watched():
            return None  # the trace has ended
        if not (before or reason):
            return self.listener.pass_over(site)
        if not self.listener.is_due(site, signature):
            self.listener.make_due(site, signature)
        if not before:
            return self.listener.leave(site, signature, reason)
        recording, graph = before.recording, before.recording.graph
        given = [(y, x) for y, x in zip(graph.outputs, upstream, strict=False) if x is not None]
        if before.why_no_gradient:
            reason = before.why_no_gradient
        elif not (given and gradients):
            reason = "only a part of it ran"
        elif any(copy.differs_from(x) for copy, x in borrowed):
            reason = "its weights changed before the backward pass ended"
        if reason:
            return self.listener.leave(site, signature, reason)
        names = [name for n, name in enumerate(graph.inputs) if n in gradients]
        graph = replace(graph, outputs=tuple(y for y, _ in given))
        call = RecordedCall(
            replace(recording, graph=graph, differentiable=names),
            [to_array(gradients[n]) for n in sorted(gradients)],
            before.precision,
            upstream=[to_array(x) for _, x in given],
        )
        return self.aside.submit(self.listener.judge_call, site, signature, call).result()
