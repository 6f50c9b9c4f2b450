"""What is installed, what it can compute, and how it behaves: all found by asking the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xref.adapter import Reference
from xref.engine.engine import Engine
from xref.engine.routes import Binding, bindings_of
from xref.records.case import Case, Input
from xref.records.kinds import Kind
from xref.records.result import Status
from xref.runtime.messages import ListCalls
from xref.runtime.pool import Unavailable, Worker
from xref.spec import Operator


@dataclass(frozen=True)
class ListedRoute:
    name: str
    why: str
    calls: Sequence[str]  # the framework's functions that it names
    derive: str | None


def routes_by_reference(
    engine: Engine, references: Sequence[Reference], ops: Sequence[Operator]
) -> dict[str, dict[str, list[ListedRoute]] | None]:
    """For each reference the routes of each operator, or None where it is unavailable."""

    def listed(worker: Worker, binding: Binding) -> ListedRoute:
        calls = worker.ask(ListCalls(binding.op)).by_route[binding.number]
        return ListedRoute(binding.name, binding.why, calls, binding.derive)

    def listing(worker: Worker) -> dict[str, list[ListedRoute]] | None:
        try:
            handshake = worker.handshake()
            return {op.name: [listed(worker, b) for b in bindings_of(op, handshake)] for op in ops}
        except Unavailable:
            return None

    return {worker.reference.name: listing(worker) for worker in engine.started(references)}


def describe_references(
    engine: Engine, references: Sequence[Reference]
) -> dict[str, dict[str, Any]]:
    def described(worker: Worker) -> dict[str, Any]:
        try:
            handshake = worker.handshake()
        except Unavailable as error:
            install = {"install": error.install} if error.install else {}
            return {"version": None, "available": False, "error": str(error), **install}
        reference = worker.reference
        how = {key: getattr(reference, key) for key in ("python", "device", "mode", "variables")}
        facts = {"title": reference.title, **{key: value for key, value in how.items() if value}}
        return {"version": handshake.version, "available": True, **facts, **handshake.settings}

    return {worker.reference.name: described(worker) for worker in engine.started(references)}


def examine(engine: Engine, references: Sequence[Reference]) -> dict[str, dict[str, Any]]:
    report = describe_references(engine, references)
    for dtype, subnormal in (("float32", 1e-40), ("float64", 1e-310)):
        operands = (Input((1,), dtype, fill=subnormal), Input((1,), dtype, fill=2))
        doubled = engine.compare(Case("multiply", operands), references)
        for name, result in doubled.references.items():
            if result.status is not Status.UNAVAILABLE and result.attempts:
                flushes = result.attempts[0].kind == Kind.SUBNORMAL_FLUSH
                report[name].setdefault("flushes_subnormals", {})[dtype] = flushes
    return report
