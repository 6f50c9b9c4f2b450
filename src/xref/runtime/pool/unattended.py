"""A worker for a long run that nobody watches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from xref.adapter import Reference
from xref.records.result import Status
from xref.runtime.messages import Request, RunRoute
from xref.runtime.pool.process import Limits, Stopped
from xref.runtime.pool.workers import Worker

_T = TypeVar("_T")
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

    def ask(self, request: Request[_T]) -> _T:
        for _ in range(_MOST_TRIES - 1):
            try:
                return super().ask(request)
            except Stopped as stopped:
                if not self.would_retry(stopped):
                    raise
        return super().ask(request)

    def send(self, batch: Sequence[Request[Any]]) -> None:
        self._op = batch[0].op if isinstance(batch[0], RunRoute) else None
        super().send(batch)

    def receive(self) -> Any:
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
