"""Runs an ONNX model node by node, and judges each node on the inputs that the others gave it."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from xref.base.calls import Site
from xref.commands.check.blame import JudgedAnswer, as_it_is
from xref.commands.trace.collector import Collector
from xref.commands.trace.results import TraceResult
from xref.engine import materialise
from xref.engine.reference_run import ReferenceRun
from xref.engine.solution import Solution
from xref.engine.subject import Recorded, verdict_on
from xref.engine.task import Task
from xref.errors import Invalid, XrefError
from xref.onnx.inputs import Inputs
from xref.onnx.model import Model, domain_of, module_of, name_of, type_of
from xref.onnx.nodes import case_for, sequences
from xref.onnx.runtime import Runtime
from xref.onnx.steps import NotInCatalogue
from xref.onnx.walk import Walk
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.runtime.messages import Reply
from xref.runtime.pool import Unavailable, Worker

# No kernel is to blame for these, and they would come again at each node.
_IS_OF_THE_MODEL = re.compile("IR version|official support for domain|INVALID_GRAPH")


@dataclass
class ModelResult:
    model: str
    inputs: Inputs
    runtime: TraceResult
    others: Mapping[str, TraceResult]  # of the other references, on the same nodes
    unavailable: Mapping[str, str]
    stopped: str | None  # why some nodes were not reached

    def to_json(self) -> dict[str, Any]:
        inputs = {
            name: {"shape": [*x.shape], "dtype": x.dtype.name, "seeded": name in self.inputs.seeded}
            for name, x in self.inputs.arrays.items()
        }
        return {
            **_with_nodes(self.runtime),
            "model": self.model,
            "inputs": inputs,
            "sizes": self.inputs.sizes,
            "references": {name: _with_nodes(result) for name, result in self.others.items()},
            "unavailable": self.unavailable,
            "stopped": self.stopped,
        }


def _with_nodes(result: TraceResult) -> dict[str, Any]:
    written = result.to_json()
    for key in ("findings", "imprecise"):
        for entry, finding in zip(written[key], getattr(result, key), strict=True):
            entry |= {"node": finding.site.line, "nodes": [site.line for site in finding.sites]}
    return written


def judge_model(
    model: Model,
    inputs: Inputs,
    runtime: Runtime,
    others: Sequence[Worker],
    new_collector: Callable[[], Collector],
) -> ModelResult:
    collectors, unavailable = {}, {}
    for worker in (runtime.worker, *others):
        name, collector = worker.reference.name, new_collector()
        try:
            collector.result.versions[name] = worker.handshake().version
            collectors[worker] = collector
        except Unavailable as error:
            unavailable[name] = str(error)
    judging = _Judging(model, runtime, collectors, bool(inputs.seeded))
    Walk(model, judging).through(model.proto.graph, inputs.arrays, {})
    own = collectors.pop(runtime.worker).result
    theirs = {worker.reference.name: each.result for worker, each in collectors.items()}
    return ModelResult(str(model.path), inputs, own, theirs, unavailable, judging.stopped)


@dataclass
class _Judging:
    model: Model
    runtime: Runtime
    collectors: Mapping[Worker, Collector]  # ONNX Runtime's first
    is_seeded: bool
    stopped: str | None = field(default=None, init=False)

    def leave(self, node: Any, reason: str) -> None:
        self._leave(self._due(node, reason), reason, reason)

    def run(
        self, node: Any, values: Mapping[str, Any], constants: Sequence[str], used: set[str]
    ) -> list[Any]:
        outputs = self.runtime.run(self.model, node, values, constants)
        inputs = [values.get(name) for name in node.input]
        # A refusal must be looked into, even that of a repeat.
        signature = object() if isinstance(outputs, Reply) else _form(inputs)
        if due := self._due(node, signature):
            outputs = self._judge(node, inputs, outputs, used, signature, due)
        if not isinstance(outputs, Reply):
            return outputs
        why = f"ONNX Runtime could not run {type_of(node)} {name_of(node)}: {outputs.message}"
        if self.is_seeded and not _IS_OF_THE_MODEL.search(outputs.message):
            why += "; if seeded inputs do not suit the model, give --input or --dim"
        self.stopped = self.stopped or why
        return [None] * len(node.output)

    def _judge(
        self,
        node: Any,
        inputs: Sequence[Any],
        outputs: list[Any] | Reply,
        used: set[str],
        signature: Hashable,
        due: Mapping[Worker, Site],
    ) -> list[Any] | Reply:
        """Gives the outputs to go on with, which after a refusal are the exact ones."""
        kind, opset = type_of(node), self.model.opsets.get(domain_of(node), 1)
        attributes, is_sequence = self.model.attributes(node), kind in sequences.GIVE_ONE
        try:
            found = case_for(kind, opset, inputs, attributes, node.output)
            problem = materialise(found.case)
            task = Task(problem, Solution(problem))
            unknown = [x for n, x in enumerate(node.output) if x in used and n not in found.places]
            if not isinstance(outputs, Reply):
                given = outputs[0] if is_sequence else outputs
                is_miscounted = is_sequence and len(given) != found.count
                collector = self.collectors[self.runtime.worker]
                judged = collector.answer_by(
                    task.judge, given if is_miscounted else found.answer(given)
                )
            else:
                judged = _on_refusal(task, outputs)
                exact = found.outputs(task.expected)
                tensors = [exact.get(number) for number in range(len(node.output))]
                outputs = outputs if unknown else [[*exact.values()]] if is_sequence else tensors
            answers = {w: _answer_of(w, task) for w in due if w is not self.runtime.worker}
        except Exception as error:  # no failure of xref's may cost the other nodes
            is_foreseen = isinstance(error, NotInCatalogue | Invalid | XrefError)
            self._leave(
                due, signature, str(error) if is_foreseen else f"xref failed: {error!r:.200}"
            )
            return outputs
        is_partial = unknown and judged.verdict.status in (Status.OK, Status.IMPRECISE)
        answers[self.runtime.worker] = (
            "xref knows only some of its outputs" if is_partial else judged
        )
        for worker, site in due.items():
            if isinstance(each := answers[worker], str):
                self.collectors[worker].leave(site, signature, each)
            else:
                self.collectors[worker].add(site, signature, found.case, each)
        return outputs

    def _due(self, node: Any, signature: Hashable) -> dict[Worker, Site]:
        site = Site(type_of(node), module_of(node), name_of(node))
        sites = {
            worker: site._replace(reference=worker.reference.name) for worker in self.collectors
        }
        return {w: site for w, site in sites.items() if self.collectors[w].is_due(site, signature)}

    def _leave(self, due: Mapping[Worker, Site], signature: Hashable, reason: str) -> None:
        for worker, site in due.items():
            self.collectors[worker].leave(site, signature, reason)


def _on_refusal(task: Task, reply: Reply) -> JudgedAnswer:
    """Raises `Invalid` if the node's inputs may be to blame, as with an index out of range."""
    verdict = verdict_on(Recorded("ONNX Runtime", reply), task, reply)
    if verdict.kind == Kind.OPEN_REFUSAL or _IS_OF_THE_MODEL.search(reply.message):
        raise Invalid("ONNX Runtime refused it")
    return JudgedAnswer([None] * len(task.expected), verdict, None)


def _answer_of(worker: Worker, task: Task) -> JudgedAnswer | str:
    """That of another framework's own route, or else why there is none."""
    result = ReferenceRun(worker, task).result(workarounds=False)
    if not result.attempts:
        return str(result.message)
    verdict, outputs = result.attempts[-1].verdict, result.outputs
    if verdict.status is Status.WRONG:  # such outputs are not kept, and they are needed for a map
        outputs = ReferenceRun(worker, task).first_answer()[1]
        if outputs and (again := as_it_is(task.judge, outputs, of_function=False)).at_fault:
            return again
    return JudgedAnswer(outputs or [None] * len(task.expected), verdict, None)


def _form(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_form, value))
    return None if value is None else (value.shape, value.dtype)
