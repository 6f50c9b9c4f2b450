"""A user's function itself as a subject, and the step at which it goes wrong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from xref.base import dtypes
from xref.base.graph import Graph
from xref.engine.reference_run import ReferenceRun
from xref.engine.subject import Recorded, verdict_on
from xref.engine.task import Task
from xref.graph import operator_of, stability
from xref.graph.out_dtype import AFTERWARDS
from xref.judge.fingerprints import fingerprint_of
from xref.numerics.rounding import convert
from xref.records.case import Case
from xref.records.kinds import Kind
from xref.records.result import Attempt, Instability, ReferenceResult, Status
from xref.runtime.messages import Reply
from xref.runtime.pool import Unavailable, Worker
from xref.runtime.wire import Tensor
from xref.spec.problem import Problem

_TITLE = "The function"


@dataclass(frozen=True)
class AsWritten:
    reply: Reply
    framework: str
    version: str | None
    worker: Callable[[], Worker]  # of its framework; it is started only to look inside a fault

    def cast_as_in(self, graph: Graph | None) -> "AsWritten":
        """With the casts that `out_dtype` has put after the function's own steps."""
        if graph is None or len(self.reply.outputs) != len(graph.outputs):
            return self
        cast = {x for x, node in graph.producers.items() if node.line == AFTERWARDS}
        pairs = zip(self.reply.outputs, graph.outputs, strict=True)
        tensors = [Tensor.of(convert(array, x.dtype) if x in cast else array) for array, x in pairs]
        return replace(self, reply=replace(self.reply, tensors=tensors))

    def result(self, task: Task) -> ReferenceResult:
        assert task.expectation
        reply, outputs = self.reply, self.reply.outputs
        if reply.returned:
            indices = [n for n, output in enumerate(task.expectation.outputs) if output.is_index]
            reply = replace(reply, fingerprint=fingerprint_of(outputs, indices))
        refusal = Kind.REFUSAL, "It raised an error when it was called, though it could be traced."
        verdict = verdict_on(Recorded(_TITLE, reply), task, reply, refusal)
        return ReferenceResult(
            _TITLE,
            self.version,
            verdict.status,
            (Attempt(self.framework, verdict),),
            fingerprint=reply.fingerprint,
            outputs=outputs if verdict.status is Status.OK else None,
            output_dtypes=[output.dtype for output in outputs],
        )


def instabilities_of(
    task: Task, written: AsWritten | None, result: ReferenceResult | None
) -> Sequence[Instability] | None:
    """None if the graph is too large to look into."""
    graph = task.problem.op.graph
    if not (graph and stability.is_examined(graph, task.problem.data())):
        return None
    if not (written and result and len(written.reply.outputs) == len(graph.outputs)):
        return stability.instabilities(task.problem)
    found = stability.instabilities(task.problem, written.reply.outputs)
    if found or (result.status is not Status.WRONG and result.attempts[0].verdict.conclusive):
        return found
    try:
        first = next(_wrong_steps(task.problem, graph, written.worker()), None)
    except Unavailable:
        first = None
    return [first] if first else []


def _wrong_steps(problem: Problem, graph: Graph, worker: Worker) -> Iterator[Instability]:
    """Those that the framework gets wrong on the very operands that it gave them."""
    every = replace(graph, outputs=tuple(graph.producers))
    whole = replace(problem, op=replace(problem.op, graph=every))
    _, results = ReferenceRun(worker, Task(whole, None)).first_answer()
    if results is None:
        return
    values = dict(
        zip((*graph.inputs.values(), *every.outputs), (*problem.data(), *results), strict=True)
    )
    for node in graph.nodes:
        if not any(x.dtype in dtypes.INEXACT for x in node.outputs):
            continue
        inputs = {f"tensor {x.number}": x for x in node.operands()}
        alone = Graph(node.op, inputs, (node,), node.outputs)
        operands = tuple(values[x] for x in inputs.values())
        task = Task.of(Problem(operator_of(Case(node.op, (), graph=alone)), operands, {}))
        verdict = task.is_valid and task.judge.verdict([values[x] for x in node.outputs])
        if verdict and verdict.status is Status.WRONG:
            what = f"{worker.reference.title}'s {node.op} is wrong on the operands that it gets."
            message = " ".join(filter(None, [what, verdict.cause]))
            yield Instability(node.line, node.op, str(verdict.kind), message)
