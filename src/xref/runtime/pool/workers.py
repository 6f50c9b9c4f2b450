"""A reference's worker: started on demand, and replaced when it is lost."""

import contextlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, TypeVar

from xref.adapter import Reference
from xref.records.result import Status
from xref.runtime import messages, plugins
from xref.runtime.messages import Handshake, Reply, Request, RunRoute
from xref.runtime.pool import compile_cache
from xref.runtime.pool.forks import ForkServer
from xref.runtime.pool.process import STARTING, Limits, Process, Stopped
from xref.runtime.pool.registry import install_line
from xref.runtime.warm.staleness import changed_file

_T = TypeVar("_T")
_SECONDS_TO_BUILD = 0.01  # at the least, so a tight loop need not look at the files
_MOST_TRIES = 6
_SHARE_AFTER_A_HANG = 0.05


class Unavailable(Exception):
    """The framework does not import, or lacks the device or the mode that is asked for."""

    def __init__(self, why: str, install: str | None = None) -> None:
        super().__init__(why)
        self.install = install


class _Broken(Stopped):
    """An error left the worker broken, and an earlier request may be the cause."""


class Worker:
    _tries_to_start = 2  # what killed it the first time may have come from outside

    def __init__(self, reference: Reference, limits: Limits, preloaded: Sequence[str] = ()) -> None:
        self.reference = reference
        self.limits = limits
        self._adapter_module = reference.adapter.partition(":")[0]
        self._needed = [*reference.imports, self._adapter_module]
        self.user_modules = [
            *[self._adapter_module] * (not reference.is_built_in),
            *reference.imports,
            *(target.partition(":")[0] for target in reference.more_routes),
        ]
        self._server = ForkServer(
            "serve",
            [*self._needed, *preloaded],
            {**compile_cache.variables(), **reference.environment},
            python=reference.python,
            variables=reference.variables,
            locations=locations_of([reference.adapter, *reference.more_routes]),
            has_user_code=bool(self.user_modules),
        )
        self._process: Process | None = None
        self._handshake: Handshake | None = None
        self._unavailable: tuple[str, str | None] | None = None
        self._warned = self._has_computed = self._was_broken = False

    def start(self) -> None:
        """Begins the framework's import without waiting for it."""
        if self._process is None and self._unavailable is None:
            try:
                self._server.start()
            except OSError as error:
                self._unavailable = f"{error.filename} does not run: {error.strerror}", None

    def handshake(self) -> Handshake:
        """Raises `Unavailable`."""
        if self._process and self._process.has_ended:
            self.discard()  # it died while idle, which is no case's fault
        tries_left = self._tries_to_start
        while self._handshake is None:
            self.start()
            if self._unavailable:
                raise Unavailable(*self._unavailable)
            try:
                self._connect()
            except Stopped as stopped:
                if not (tries_left := tries_left - 1):
                    self._give_up(f"while it was imported, {stopped}", can_install=True)
        return self._handshake

    def ask(self, request: Request[_T]) -> _T:
        """The worker's reply. Raises `Stopped`, after which the next request gets a new worker."""
        self.send([request])
        try:
            reply: _T = self.receive()
        except _Broken:
            self.send([request])
            reply = self.receive()
        return reply

    def run(self, request: RunRoute) -> Reply:
        """The same, with the loss of the worker as one more outcome."""
        try:
            return self.ask(request)
        except Stopped as stopped:
            return stopped.reply

    def send(self, batch: Sequence[Request[Any]]) -> None:
        """The worker reads the whole batch, and then replies to one request after another."""
        self.handshake()
        start = [messages.BatchStart(len(batch))] if len(batch) > 1 else []
        with self._discarding_on_error():
            self.process.send([*start, *batch], self._limits_now(), as_files=True)

    def receive(self) -> Any:
        """After a reply that has left it broken it has no process, and gives no further one."""
        with self._discarding_on_error():
            reply = self.process.receive()
        if isinstance(reply, Reply):
            had_computed, self._has_computed = self._has_computed, True
            if reply.is_broken:
                self.discard()
                self._was_broken = True
                if had_computed:
                    raise _Broken(Status.CRASH, reply.message)
        return reply

    def would_retry(self, stopped: Stopped) -> bool:
        """Whether such a loss says nothing about the request that was in hand."""
        return isinstance(stopped, _Broken)

    def files(self) -> messages.FileList:
        """What its process depends on."""
        return self.ask(messages.ListFiles(self.user_modules))

    @property
    def has_process(self) -> bool:
        return self._process is not None

    @property
    def is_running(self) -> bool:
        return self._process is not None and not self._process.has_ended

    @property
    def has_imported(self) -> bool:
        return self.is_running or self._server.is_running

    def forgive(self) -> None:
        """Lets an unavailable reference try again."""
        self._unavailable = None

    @property
    def process(self) -> Process:
        assert self._process
        return self._process

    def discard(self) -> None:
        """Ends the process. The next request gets one that has computed nothing."""
        process, self._process, self._handshake = self._process, None, None
        self._has_computed = False
        if process:
            process.close()

    def start_afresh(self) -> None:
        """Nothing that it was asked so far bears on the next request."""
        self.discard()

    def close(self) -> None:
        self.discard()
        self._server.close()

    def _limits_now(self) -> Limits:
        return self.limits

    def _connect(self) -> None:
        reference = self.reference
        with self._discarding_on_error():
            failed = self._server.failed_imports()
            if name := next((name for name in self._needed if name in failed), None):
                why, is_framework = failed[name], name == self._adapter_module
                self._give_up(why if is_framework else f"import {name}: {why}", is_framework)
                return
            self._process = self._server.fork(only_if_safe=True)
            setup = messages.LoadAdapter(
                reference.adapter,
                reference.device,
                reference.mode,
                reference.more_routes,
                is_suspect=self._was_broken,
            )
            reply = self._process.ask(setup, STARTING)
        if isinstance(reply, messages.SetupFailure):
            self._give_up(reply.why, reply.lacks_module)
            return
        for plugin, why in {} if self._warned else reply.broken_routes.items():
            plugins.warn(plugin, f"adds no routes to {reference.name}: {why}")
        self._handshake, self._warned = reply, True

    def _give_up(self, why: str, can_install: bool) -> None:
        self.close()
        self._unavailable = why, install_line(self.reference) if can_install else None

    @contextlib.contextmanager
    def _discarding_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.discard()  # half a message leaves the channel useless
            raise


class WatchedWorker(Worker):
    """For a Python session. It starts anew when the user rebuilds a file that it has loaded."""

    _imported_ns = 0

    def start(self) -> None:
        if self.user_modules and self.is_running and self._may_be_stale():
            self.close()
        if not self.has_imported:
            self._imported_ns = time.time_ns()
        super().start()

    def discard(self) -> None:
        super().discard()
        if self.user_modules:  # only a running worker can say what was loaded
            self._server.close()

    def _may_be_stale(self) -> bool:
        if time.monotonic() - self.process.began < _SECONDS_TO_BUILD:
            return False
        with contextlib.suppress(Stopped):
            files = {path: os.path.exists(path) for path in self.files().own}
            return changed_file(files, self._imported_ns) is not None
        return True


class UnattendedWorker(Worker):
    """For a long run that nobody watches. It is asked again when something else has killed it,
    and is given less time for an operator on which it has hung before.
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
                self._slowest.setdefault(self._op, 0)
            raise
        self._slowest[self._op] = max(self._slowest[self._op], process.began - began)
        return reply

    def expect_hangs(self, op: str) -> None:
        """It has hung on this operator in an earlier run."""
        self._hung_on.add(op)

    def would_retry(self, stopped: Stopped) -> bool:
        return stopped.is_from_outside or super().would_retry(stopped)

    def start_afresh(self) -> None:
        super().start_afresh()
        self._hung_on.clear()

    def _limits_now(self) -> Limits:
        if self._op not in self._hung_on or self._op not in self._slowest:  # or it has not run yet
            return self.limits
        enough = self.limits.seconds * _SHARE_AFTER_A_HANG + 2 * self._slowest[self._op]
        return replace(self.limits, seconds=round(min(enough, self.limits.seconds), 1) or enough)


def locations_of(targets: Sequence[str]) -> dict[str, str]:
    """Where the host has each target's top package, for an interpreter that lacks it."""
    locations = {}
    for top in {target.partition(":")[0].partition(".")[0] for target in targets}:
        spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
        if spec and spec.origin:
            locations[top] = spec.origin
    return locations
