"""Worker processes: started on demand, watched, and replaced when they are lost."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import psutil

from xref import wire, worker
from xref.adapter import Reference
from xref.model.result import Status
from xref.wire import Tensor

_POLL_SECONDS = 0.01
_START_SECONDS = 300.0


@dataclass(frozen=True)
class Limits:
    """What one attempt may take. Memory is counted beyond the idle framework's own."""

    seconds: float = 60.0
    memory: int = field(default_factory=lambda: psutil.virtual_memory().total // 2)


class Unavailable(Exception):
    """The framework is not installed or does not import."""


class Stopped(Exception):
    """The worker died, or was stopped at a limit."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Child(Protocol):
    """What supervision needs of a process: `subprocess.Popen` has it, and so has a forked one."""

    pid: int
    returncode: Any

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...


# Starts a process from its ends of the channel and the lifeline, and the file for its output.
Launch: TypeAlias = Callable[[int, int, int], Child]


def booting(server: str, arguments: Sequence[object], environment: Mapping[str, str]) -> Launch:
    """Launches a new interpreter that runs `serve` of the module `xref.worker.<server>`."""
    boot = Path(worker.__file__).with_name("boot.py")
    return lambda channel, lifeline, chatter: subprocess.Popen(
        [sys.executable, boot, *map(str, [channel, lifeline, server, *arguments])],
        stdin=subprocess.DEVNULL,
        stdout=chatter,
        stderr=chatter,
        pass_fds=(channel, lifeline),
        env={**environment, **os.environ},
        start_new_session=True,  # Ctrl-C is for the host, which then ends the whole group
    )


class Process:
    """A running worker and the descriptors that belong to it."""

    def __init__(self, launch: Launch) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(_POLL_SECONDS)
        watched, self._lifeline = os.pipe()
        self._chatter = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        try:
            self._child = launch(theirs.fileno(), watched, self._chatter.fileno())
        except BaseException:
            self._release()
            raise
        finally:
            theirs.close()
            os.close(watched)

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def greeting(self) -> dict[str, Any]:
        """The message that a worker sends once it has started."""
        return self._exchange(None, (), Limits(_START_SECONDS, sys.maxsize))[0]

    def ask(
        self, request: Mapping[str, Any], tensors: Sequence[Tensor], limits: Limits
    ) -> tuple[dict[str, Any], list[Tensor]]:
        """The reply. After any exception, `Stopped` included, the process is fit only to close."""
        self._chatter.truncate(0)
        return self._exchange(request, tensors, limits)

    def kill(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._child.wait()
        self._release()

    def _release(self) -> None:
        self.channel.close()
        self._chatter.close()
        os.close(self._lifeline)

    @cached_property
    def _usage(self) -> psutil.Process:
        return psutil.Process(self._child.pid)

    def _resident(self) -> int:
        try:
            return int(self._usage.memory_info().rss)
        except psutil.Error:
            return 0

    def _how_it_died(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        self.kill()
        code = self._child.wait()
        self._chatter.seek(max(self._chatter.seek(0, os.SEEK_END) - 4000, 0))
        lines = self._chatter.read().decode(errors="replace").strip().splitlines()
        telling = [line for line in lines if not line.startswith((" ", "\t", "***"))]
        ending = f"exited with code {code}"
        if code < 0:
            ending = f"was killed by {signal.Signals(-code).name}"
        return f"the process {ending}" + (f": {telling[-1][:300]}" if telling else "")

    def _exchange(
        self, request: Mapping[str, Any] | None, tensors: Sequence[Tensor], limits: Limits
    ) -> tuple[dict[str, Any], list[Tensor]]:
        deadline = time.monotonic() + limits.seconds
        ceiling = self._resident() + limits.memory

        def patiently(transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
            while True:
                with contextlib.suppress(TimeoutError):
                    return transfer(buffer)
                if self._resident() > ceiling:
                    limit = f"{limits.memory / 2**20:.0f} MiB"
                    raise Stopped(Status.MEMORY, f"stopped on growing by more than {limit}")
                if time.monotonic() > deadline:
                    waited = f"{limits.seconds:g} s"
                    raise Stopped(Status.TIMEOUT, f"stopped after {waited} with no answer")
                if self.has_ended:  # a child of its own may hold the channel open
                    with contextlib.suppress(TimeoutError):
                        return transfer(buffer)  # its last words
                    raise EOFError

        def write(buffer: memoryview) -> None:
            while buffer.nbytes:
                buffer = buffer[patiently(self.channel.send, buffer) :]

        try:
            if request is not None:
                wire.send(write, request, tensors)
            return wire.receive(lambda buffer: patiently(self.channel.recv_into, buffer))
        except (EOFError, ConnectionError):
            raise Stopped(Status.CRASH, self._how_it_died()) from None


def _launch_of(reference: Reference) -> Launch:
    package = find_spec(reference.adapter.partition(":")[0].partition(".")[0])
    assert package and package.origin
    return booting("serve", [reference.adapter, Path(package.origin).parent], reference.environment)


class Worker:
    """Used by one thread at a time, though any thread may `retire` it."""

    def __init__(self, reference: Reference, limits: Limits) -> None:
        self.reference = reference
        self.limits = limits
        self._process: Process | None = None
        self._greeting: dict[str, Any] | None = None
        self._unavailable: str | None = None
        self._starting = threading.Lock()

    def start(self) -> None:
        """Begins the framework's import without waiting for it."""
        with self._starting:
            if self._process is None and self._unavailable is None:
                self._process = Process(_launch_of(self.reference))

    def greeting(self) -> Mapping[str, Any]:
        """The adapter's description of itself. Raises `Unavailable`."""
        if self._greeting and self._process and self._process.has_ended:
            self.close()  # it died while idle, which is no case's fault
        self.start()
        if self._greeting is None and self._process:
            try:
                with self._closing_on_error():
                    hello = self._process.greeting()
            except Stopped as stopped:
                hello = {"unavailable": f"while it was imported, {stopped}"}
            if "unavailable" in hello:
                self.close()
                self._unavailable = hello["unavailable"]
            else:
                self._greeting = hello
        if self._greeting is None:
            raise Unavailable(self._unavailable)
        return self._greeting

    def ask(
        self, request: Mapping[str, Any], tensors: Sequence[Tensor] = ()
    ) -> tuple[dict[str, Any], list[Tensor]]:
        """The worker's reply. Raises `Stopped`, after which the next request gets a new worker."""
        self.greeting()
        assert self._process
        with self._closing_on_error():
            return self._process.ask(request, tensors, self.limits)

    def retire(self) -> None:
        """Kills the process, so that a thread that waits on it wakes, and starts no other."""
        with self._starting:
            self._unavailable = "it was shut down"
            if self._process:
                self._process.kill()

    def close(self) -> None:
        process, self._process, self._greeting = self._process, None, None
        if process:
            process.close()

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()  # half a message leaves the channel useless
            raise
