"""A kernel and its reference in workers, where a crash or a hang is one more failure."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xref.engine import Engine
from xref.engine.functions import WorkerFunction, reference_for
from xref.runtime.messages import CallKernel, Outcome, Reply
from xref.runtime.pool import Limits

_SLOWER_THAN_ANY = 4


@dataclass
class WorkerKernel:
    """After one hang it waits less, or the shrinking would take a timeout for each step."""

    function: WorkerFunction
    _slowest: float = 0.0

    def ask(self, request: CallKernel) -> Reply:
        self.function.load()
        began, worker = time.monotonic(), self.function.worker
        reply = self.function.ask(request)
        if reply.outcome is Outcome.TIMEOUT:
            enough = math.floor(self._slowest * _SLOWER_THAN_ANY) + 1
            worker.limits = replace(worker.limits, seconds=min(worker.limits.seconds, enough))
        elif reply.returned:
            self._slowest = max(self._slowest, time.monotonic() - began)
        return reply


@contextmanager
def functions_in_workers(
    kernel: str, reference: str | None, framework: str | None, device: str | None, limits: Limits
) -> Iterator[tuple[WorkerKernel, WorkerFunction | None]]:
    """Each has its own, so that a kernel which corrupts memory cannot spoil the reference."""
    with Engine(limits) as ours, Engine(replace(limits, seconds=Limits.seconds)) as theirs:
        chosen = reference_for([*filter(None, (reference, kernel))], ours, framework)
        chosen = replace(chosen, device=device or chosen.device)
        called = WorkerFunction(kernel, ours.started([chosen])[0])
        traced = WorkerFunction(reference, theirs.started([chosen])[0]) if reference else None
        for function in filter(None, (traced, called)):
            function.load()
        yield WorkerKernel(called), traced
