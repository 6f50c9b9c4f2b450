"""A function that is named on the command line. It is loaded and traced in a worker."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xref.adapter import Reference
from xref.base.arrays import Array
from xref.base.frameworks import TRACERS
from xref.base.graph import Graph, Guard, Recording
from xref.engine.engine import Engine
from xref.errors import Invalid, XrefError
from xref.runtime.messages import (
    CallKernel,
    FindFunctions,
    FunctionFound,
    Outcome,
    Reply,
    Request,
    RunFunction,
    Traced,
    TraceFunction,
)
from xref.runtime.pool import Stopped, Unavailable, Worker, references_named
from xref.runtime.pool.process import STARTING, Process
from xref.runtime.wire import Tensor


@dataclass
class WorkerFunction:
    """`target` is `file.py:function`, `module:function` or `package.function`."""

    target: str
    worker: Worker
    _loaded_in: Process | None = None

    @property
    def framework(self) -> str:
        return _framework_of(self.worker.reference)

    def trace(self, arrays: Sequence[Array], keywords: Mapping[str, Any]) -> Recording:
        """Raises `Invalid` if the function refuses these inputs, and else `XrefError`."""
        device, tensors = self.worker.reference.device, [*map(Tensor.of, arrays)]
        return recording_in(self.ask(TraceFunction(self.framework, device, keywords, tensors)))

    def load(self) -> None:
        """Raises `XrefError` if it is not there."""
        if not (self.worker.is_running and self.worker.process is self._loaded_in):
            _found(self.worker, [self.target])
            self._loaded_in = self.worker.process

    def ask(self, request: TraceFunction | RunFunction | CallKernel) -> Reply:
        """The loss of the worker is one more outcome."""
        self.load()
        addressed: Request[Any] = replace(request, function=(self.target, os.getcwd()))
        try:
            reply: Reply = self.worker.ask(addressed)
        except Stopped as stopped:
            return stopped.reply
        return reply


def reference_for(targets: Sequence[str], engine: Engine, name: str | None = None) -> Reference:
    """The framework of that name, as `--refs` spells it, or else the one the functions are in."""
    if name is None:
        name = _found(engine.started(references_named(["numpy"]))[0], targets).framework
    (reference,) = references_named([name])
    _framework_of(reference)
    return reference


def _framework_of(reference: Reference) -> str:
    package = reference.adapter.partition(":")[0].split(".")[:2]
    for framework, tracer in TRACERS.items():
        if tracer.split(".")[:2] == package:
            return framework
    raise XrefError(f"xref traces functions of {', '.join(TRACERS)}, and not of {reference.name}")


def _found(worker: Worker, targets: Sequence[str]) -> FunctionFound:
    """The time that the functions' imports take is not held against the limit of a call."""
    limits, worker.limits = worker.limits, STARTING
    try:
        reply = worker.ask(FindFunctions([(target, os.getcwd()) for target in targets]))
    except Unavailable as error:
        raise XrefError(f"{worker.reference.name} is unavailable: {error}") from None
    except Stopped as stopped:
        raise XrefError(f"while loading {' and '.join(targets)}, {stopped}") from None
    finally:
        worker.limits = limits
    if not reply.returned:
        raise XrefError(reply.message)
    return reply


def recording_in(reply: Reply) -> Recording:
    """Raises `Invalid` if the function raised, and `XrefError` if it could not be traced."""
    if reply.outcome is Outcome.RAISED:
        raise Invalid(reply.message)
    if not (reply.returned and isinstance(reply, Traced)):
        raise XrefError(
            f"as it was traced, {reply.message}" if reply.was_stopped else reply.message
        )
    graph = Graph.from_json(reply.graph)
    symbols = {x.number: x for x in (*graph.inputs.values(), *graph.producers)}
    arrays, values = reply.outputs[: len(graph.inputs)], reply.outputs[len(graph.inputs) :]
    pairs = zip(reply.guards, values, strict=True)
    guards = [Guard(symbols[number], value, line) for (number, line), value in pairs]
    return Recording(graph, arrays, reply.arguments, guards, reply.differentiable)
