"""A framework as a subject: its first route, then workarounds until one is right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from xref.base import dtypes
from xref.base.arrays import Array, dtype_of
from xref.engine.rewrites import (
    CONTIGUOUS,
    FLATTEN,
    PROMOTE,
    WIDEN,
    WIDEN64,
    Rewrite,
    cast_afterwards,
    restored,
)
from xref.engine.routes import (
    Binding,
    Step,
    as_given_to,
    bindings_of,
    node_without_route,
    request_for,
)
from xref.engine.subject import NO_ROUTE, Recorded, layout_for, verdict_on
from xref.engine.task import Task
from xref.judge.fingerprints import fingerprint_of
from xref.records.result import AdapterError, Attempt, ReferenceResult, Status, Verdict
from xref.runtime.messages import Handshake, Outcome, Reply
from xref.runtime.pool import Unavailable, Worker
from xref.runtime.wire import Tensor

_BIT_VIEW = "passes bfloat16 and float8 as unsigned integers"


class ReferenceRun:
    """One reference on one task. No step is asked for twice."""

    def __init__(self, worker: Worker, task: Task) -> None:
        self.worker, self.title, self._task = worker, worker.reference.title, task
        self._replies: dict[Step, Reply] = {}

    def take(self, step: Step, reply: Reply) -> Reply:
        """Keeps the worker's reply to a step, with its outputs in the task's own form."""
        task = self._task
        if reply.returned and task.solution is None and step.binding.is_composite:
            reply = NO_ROUTE  # the check that it lacks would be the adapter's, not the framework's
        elif reply.returned:
            outputs: Sequence[Array] = reply.outputs
            tensors = reply.tensors
            if task.solution and step.rewrites:
                outputs = restored(outputs, task.solution, step.rewrites)
                tensors = list(map(Tensor.of, outputs))
            if task.solution and step.binding.casts_first:
                outputs = cast_afterwards(outputs, task.solution)
                tensors = list(map(Tensor.of, outputs))
            expected = task.solution.forms if task.solution and task.is_valid else ()
            indices = [number for number, output in enumerate(expected) if output.is_index]
            digest = fingerprint_of(outputs, indices)
            reply = Reply(reply.outcome, tensors=tensors, device=reply.device, fingerprint=digest)
        elif (graph := task.problem.op.graph) and reply.node is not None and reply.message:
            reply = replace(reply, message=f"In {graph.nodes[reply.node].place}: {reply.message}")
        self._replies[step] = reply
        return reply

    def reply_to(self, task: Task) -> Reply:
        assert self._first
        return self._reply(self._step(self._first, *task.rewrites))

    def result(self, workarounds: bool = True) -> ReferenceResult:
        """Without `workarounds`, only a conversion that failed is tried again another way."""
        attempts: list[Attempt] = []
        fingerprint = kept = device = None
        try:
            for step, reply in self._replies_in_turn(attempts, workarounds):
                attempts.append(self._attempt(step, reply))
                fingerprint, device = fingerprint or reply.fingerprint, reply.device or device
                if attempts[-1].status is Status.OK:
                    kept = reply.outputs
                    break
        except Unavailable as error:
            message = f"{error}. Install it with: {error.install}" if error.install else str(error)
            return ReferenceResult(self.title, None, Status.UNAVAILABLE, message=message)
        return ReferenceResult(
            self.title,
            self._handshake.version,
            attempts[0].status if attempts else Status.MISSING,
            tuple(attempts),
            message=None if attempts else f"the adapter has no route for {self._lacking()}",
            adapter_errors=self._adapter_errors(),
            fingerprint=fingerprint,
            outputs=kept,
            output_dtypes=[output.dtype for output in kept or ()],
            device=device,
            mode=self.worker.reference.mode,
            tf32=bool(self._handshake.settings["tf32"]),
        )

    def first_answer(self) -> tuple[str, Sequence[Array] | None]:
        """The first route that returns anything, unjudged; or why there is none."""
        refused: list[Attempt] = []
        for step, reply in self._replies_in_turn(refused, workarounds=True):
            if reply.returned:
                return self._name(step), reply.outputs
            verdict = Verdict(Status.UNSUPPORTED, message=reply.message)
            refused.append(Attempt(self._name(step), verdict))
        reasons = [*(attempt.verdict.message for attempt in refused), *self._adapter_errors()]
        return str(next(filter(None, reasons), "no route")), None

    def _lacking(self) -> str:
        if (graph := self._task.problem.op.graph) is None:
            return "this case" if self._bindings else "this operator"
        stopped = (graph.nodes[r.node] for r in self._replies.values() if r.node is not None)
        node = next(stopped, None) or node_without_route(graph, self._handshake)
        return node.place if node else "this case"

    @cached_property
    def _handshake(self) -> Handshake:
        return self.worker.handshake()

    @cached_property
    def _bindings(self) -> list[Binding]:
        problem = self._task.problem
        return bindings_of(problem.op, self._handshake, problem.out_dtype)

    @cached_property
    def _first(self) -> Binding | None:
        """The first route that can express the problem."""
        fitting = (b for b in self._bindings if self._reply(Step(b)).is_subjects_own)
        return next(fitting, None)

    def _replies_in_turn(
        self, so_far: Sequence[Attempt], workarounds: bool
    ) -> Iterator[tuple[Step, Reply]]:
        seen = set()
        for step in self._steps(so_far, workarounds):
            if step not in seen and (reply := self._reply(step)).is_subjects_own:
                seen.add(step)
                yield step, reply
                self._replies[step] = reply = replace(reply, tensors=())  # they may be large

    def _steps(self, so_far: Sequence[Attempt], workarounds: bool) -> Iterator[Step]:
        """The least change first. Every later step keeps the mended conversion."""
        if (first := self._first) is None:
            return
        yield Step(first)
        if not self._task.is_valid:
            return
        layout = layout_for(self._task)
        yield self._step(first)
        yield self._step(first, *layout)
        if not workarounds:
            return
        yield self._step(first, *layout, PROMOTE)
        if so_far[-1].verdict.mismatches is None:  # no value yet, as opposed to a bad one
            for mode in self._handshake.modes:
                yield replace(self._step(first, *layout), mode=mode)
            yield self._step(first, FLATTEN)
            yield self._step(first, FLATTEN, PROMOTE)
        others = self._bindings[self._bindings.index(first) + 1 :]
        yield from (self._step(binding, *layout) for binding in others)
        for rewrite in (WIDEN, WIDEN64):
            for binding in (first, *others):
                yield self._step(binding, *layout, rewrite)
            if so_far[-1].verdict.mismatches is None:
                yield self._step(first, FLATTEN, rewrite)

    def _step(self, binding: Binding, *rewrites: Rewrite) -> Step:
        problem = self._task.problem
        problem = as_given_to(binding, problem) if binding.casts_first else problem
        arrays = [] if {WIDEN, WIDEN64} & set(rewrites) else problem.data()
        names = {dtype_of(array) for array in arrays + problem.codes()}
        names |= {str(problem.attrs.get(name)) for name in ("dtype", "scale_dtype")}
        if solution := self._task.solution:
            names |= {form.dtype for form in solution.forms if form.holds_codes}
        if graph := problem.op.graph:
            tensors = (*graph.inputs.values(), *graph.outputs)
            names = {x.dtype for x in tensors if arrays or dtypes.bits_of(x.dtype) < 16}
        needed = self._handshake.has_bit_view and bool(names & set(dtypes.NOT_IN_NUMPY))
        return Step(binding, rewrites, bit_view=needed)

    def _reply(self, step: Step) -> Reply:
        if step in self._replies:
            return self._replies[step]
        if (task := self._task.rewritten(*step.rewrites)) is None:
            return NO_ROUTE
        return self.take(step, self.worker.run(request_for(step, task.problem)))

    def _adapter_errors(self) -> list[AdapterError]:
        # xref's own routes fit the tested versions, so what they miss is lacking in this one.
        is_ours = self.worker.reference.is_built_in and not self.worker.reference.more_routes
        return [
            AdapterError(
                self._name(step), reply.message, is_ours and reply.outcome is Outcome.NO_FUNCTION
            )
            for step, reply in self._replies.items()
            if reply.outcome in (Outcome.ADAPTER_ERROR, Outcome.NO_FUNCTION)
        ]

    def _name(self, step: Step) -> str:
        workarounds = [rewrite.name for rewrite in step.rewrites]
        workarounds += ["bit_view"] * step.bit_view + ([step.mode] if step.mode else [])
        if workarounds and step.binding == self._first:
            return "+".join(workarounds)
        return "+".join([step.binding.name, *workarounds])

    def _attempt(self, step: Step, reply: Reply) -> Attempt:
        reasons = [rewrite.why for rewrite in step.rewrites] + [_BIT_VIEW] * step.bit_view
        reasons += [self._handshake.modes[step.mode]] if step.mode else []
        why = "; ".join(reasons) or step.binding.why
        same_route = step.binding == self._first and not step.mode
        is_plain = same_route and step.rewrites in ((), (CONTIGUOUS,))
        if reply.returned and self._task.solution and not self._task.is_valid:
            verdict = Verdict(Status.OK, message="answered, as only the target's limits forbid it")
        else:
            # A workaround is not probed, being itself such a probe.
            subject = self if is_plain else Recorded(self.title, reply)
            verdict = verdict_on(subject, self._task, reply)
        return Attempt(self._name(step), verdict, why, is_workaround=not is_plain)
