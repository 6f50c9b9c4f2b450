"""A worker for a long run that nobody watches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xref.adapter import Reference
from xref.records.result import Status
from xref.runtime.pool.process import Limits, Message, Reply, Stopped
from xref.runtime.pool.workers import Worker
from xref.runtime.wire import Tensor

_MOST_TRIES = 6
_SHARE_AFTER_A_HANG = 0.05


class UnattendedWorker(Worker):
    """It is asked again when something else has killed it, and is given less time for an
    operator on which it has hung before.
    """

    _tries_to_start = _MOST_TRIES

    def __init__(self, reference: Reference, limits: Limits) -> None:
        super().__init__(reference, limits, preloaded=reference.late_imports)
        self._hung_on: set[str | None] = set()
        self._slowest: dict[str | None, float] = defaultdict(float)  # of each operator's answers
        self._op: str | None = None

    def ask(self, request: Mapping[str, Any], tensors: Sequence[Tensor] = ()) -> Reply:
        for _ in range(_MOST_TRIES - 1):
            try:
                return super().ask(request, tensors)
            except Stopped as stopped:
                if not self.would_retry(stopped):
                    raise
        return super().ask(request, tensors)

    def send(self, batch: Sequence[Message]) -> None:
        self._op = batch[0][0].get("op")
        super().send(batch)

    def receive(self) -> Reply:
        process = self.process
        began = process.began
        try:
            reply = super().receive()
        except Stopped as stopped:
            if stopped.status is Status.TIMEOUT:
                self._hung_on.add(self._op)
            raise
        self._slowest[self._op] = max(self._slowest[self._op], process.began - began)
        return reply

    def would_retry(self, stopped: Stopped) -> bool:
        return stopped.is_from_outside or super().would_retry(stopped)

    def start_afresh(self) -> None:
        super().start_afresh()
        self._hung_on.clear()

    def _limits_now(self) -> Limits:
        if self._op not in self._hung_on:
            return self.limits
        enough = self.limits.seconds * _SHARE_AFTER_A_HANG + 2 * self._slowest[self._op]
        return replace(self.limits, seconds=round(min(enough, self.limits.seconds), 1) or enough)
