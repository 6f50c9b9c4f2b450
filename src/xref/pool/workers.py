"""A reference's worker: started on demand, and replaced when it is lost."""

import contextlib
import select
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from xref import plugins
from xref.adapter import Reference
from xref.model.result import Status
from xref.pool.forks import ForkServer
from xref.pool.process import POLL_SECONDS, STARTING, Limits, Message, Process, Reply, Stopped
from xref.pool.registry import install_line
from xref.wire import Tensor

_MOST_TRIES = 6
_SHARE_AFTER_A_HANG = 0.05


class Unavailable(Exception):
    """The framework does not import, or lacks the device or the mode that is asked for."""

    def __init__(self, why: str, install: str | None = None) -> None:
        super().__init__(why)
        self.install = install


class Worker:
    """An `unattended` one is asked again when something else has killed it, and is given less
    time for an operator on which it has hung before.
    """

    def __init__(self, reference: Reference, limits: Limits, unattended: bool = False) -> None:
        self.reference = reference
        self.limits = limits
        self.unattended = unattended
        self._adapter_module = reference.adapter.partition(":")[0]
        self._needed = [*reference.imports, self._adapter_module]
        self._server = ForkServer(
            "serve",
            [*self._needed, *(reference.late_imports if unattended else ())],
            reference.environment,
            python=reference.python,
            variables=reference.variables,
            locations=_locations([reference.adapter, *reference.more_routes]),
        )
        self._process: Process | None = None
        self._greeting: dict[str, Any] | None = None
        self._unavailable: tuple[str, str | None] | None = None
        self._warned = False
        self.hung_on: set[str | None] = set()
        self._slowest: dict[str | None, float] = defaultdict(float)  # of each operator's answers
        self._op: str | None = None

    def start(self) -> None:
        """Begins the framework's import without waiting for it."""
        if self._process is None and self._unavailable is None:
            try:
                self._server.start()
            except OSError as error:
                self._unavailable = f"{error.filename} does not run: {error.strerror}", None

    def greeting(self) -> Mapping[str, Any]:
        """The adapter's description of itself. Raises `Unavailable`."""
        if self._process and self._process.has_ended:
            self.discard()  # it died while idle, which is no case's fault
        for tries_left in reversed(
            range(_MOST_TRIES if self.unattended else 2)
        ):  # what killed it may have come from outside
            self.start()
            if self._greeting is None and self._unavailable is None:
                try:
                    self._greet()
                except Stopped as stopped:
                    if not tries_left:
                        self._give_up(f"while it was imported, {stopped}", can_install=True)
        if self._unavailable:
            raise Unavailable(*self._unavailable)
        assert self._greeting
        return self._greeting

    def ask(self, request: Mapping[str, Any], tensors: Sequence[Tensor] = ()) -> Reply:
        """The worker's reply. Raises `Stopped`, after which the next request gets a new worker."""
        tries = _MOST_TRIES if self.unattended else 1
        while True:
            try:
                self.send([(request, tensors)])
                return self.receive()
            except Stopped as stopped:
                if not (stopped.is_from_outside and (tries := tries - 1)):
                    raise

    def send(self, batch: Sequence[Message]) -> None:
        """The worker reads the whole batch, and then replies to one request after another."""
        self.greeting()
        marked = [({**request, "more": True}, tensors) for request, tensors in batch[:-1]]
        self._op, limits = batch[0][0].get("op"), self.limits
        if self._op in self.hung_on:
            enough = limits.seconds * _SHARE_AFTER_A_HANG + 2 * self._slowest[self._op]
            limits = replace(limits, seconds=round(min(enough, limits.seconds), 1) or enough)
        with self._discarding_on_error():
            self.process.send([*marked, batch[-1]], limits, as_files=True)

    def receive(self) -> Reply:
        try:
            with self._discarding_on_error():
                began, reply = self.process.began, self.process.receive()
        except Stopped as stopped:
            if self.unattended and stopped.status is Status.TIMEOUT:
                self.hung_on.add(self._op)
            raise
        self._slowest[self._op] = max(self._slowest[self._op], self.process.began - began)
        return reply

    @property
    def is_running(self) -> bool:
        return self._process is not None and not self._process.has_ended

    def forgive(self) -> None:
        """Lets an unavailable reference try again."""
        self._unavailable = None

    @property
    def process(self) -> Process:
        assert self._process
        return self._process

    def discard(self) -> None:
        """Ends the process. The next request gets one that has computed nothing."""
        process, self._process, self._greeting = self._process, None, None
        if process:
            process.close()

    def close(self) -> None:
        self.discard()
        self._server.close()

    def _greet(self) -> None:
        reference = self.reference
        with self._discarding_on_error():
            failed = self._server.failed_imports()
            if name := next((name for name in self._needed if name in failed), None):
                why, is_framework = failed[name], name == self._adapter_module
                self._give_up(why if is_framework else f"import {name}: {why}", is_framework)
                return
            self._process = self._server.fork(only_if_safe=True)
            setup = {key: getattr(reference, key) for key in ("adapter", "device", "mode")}
            setup["more_routes"] = list(reference.more_routes)
            hello = self._process.ask(setup, (), STARTING)[0]
        if "unavailable" in hello:
            self._give_up(hello["unavailable"], hello.get("lacks_module", False))
            return
        for plugin, why in {} if self._warned else hello["broken_routes"].items():
            plugins.warn(plugin, f"adds no routes to {reference.name}: {why}")
        self._greeting, self._warned = hello, True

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


def ask_all(batches: Mapping[Worker, Sequence[Message]]) -> dict[Worker, list[Reply | Stopped]]:
    """Has all the workers answer at once. A lost one's replies end with the request in hand."""
    replies: dict[Worker, list[Reply | Stopped]] = {worker: [] for worker in batches}
    busy: dict[Worker, int] = {}
    channels = select.poll()
    try:
        for worker, batch in batches.items():
            try:
                if batch:
                    worker.send(batch)
                    busy[worker] = worker.process.channel.fileno()
                    channels.register(busy[worker], select.POLLIN)
            except Stopped as stopped:
                replies[worker].append(stopped)
        while busy:
            ready = {channel for channel, _ in channels.poll(POLL_SECONDS * 1000)}
            for worker in [w for w, fd in busy.items() if fd in ready or w.process.is_in_trouble()]:
                answered = replies[worker]
                try:
                    answered.append(worker.receive())
                except Stopped as stopped:
                    answered.append(stopped)
                if isinstance(answered[-1], Stopped) or len(answered) == len(batches[worker]):
                    channels.unregister(busy.pop(worker))
    finally:
        for worker in busy:
            worker.discard()  # its replies must not meet the next requests
    return replies


def _locations(targets: Sequence[str]) -> dict[str, str]:
    """Where the host has each target's top package, for an interpreter that lacks it."""
    locations = {}
    for top in {target.partition(":")[0].partition(".")[0] for target in targets}:
        spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
        if spec and spec.origin:
            locations[top] = spec.origin
    return locations
