"""One reference's worker process: started on demand, watched, and replaced when it is lost."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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


class _Process:
    """A running worker and the descriptors that belong to it."""

    def __init__(self, reference: Reference) -> None:
        package = find_spec(reference.adapter.partition(":")[0].partition(".")[0])
        assert package and package.origin
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(_POLL_SECONDS)
        watched, self.lifeline = os.pipe()
        self.chatter = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        boot = Path(worker.__file__).with_name("boot.py")
        descriptors = (theirs.fileno(), watched)
        arguments = [*descriptors, reference.adapter, Path(package.origin).parent]
        self.popen = subprocess.Popen(
            [sys.executable, boot, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self.chatter,
            stderr=self.chatter,
            pass_fds=descriptors,
            env={**reference.environment, **os.environ},
            start_new_session=True,  # Ctrl-C is for the host, which then ends the whole group
        )
        theirs.close()
        os.close(watched)
        self.usage = psutil.Process(self.popen.pid)

    def resident(self) -> int:
        try:
            return int(self.usage.memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self) -> None:
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)

    def how_it_died(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(2)
        self.kill()
        code = self.popen.wait()
        self.chatter.seek(max(self.chatter.seek(0, os.SEEK_END) - 4000, 0))
        lines = self.chatter.read().decode(errors="replace").strip().splitlines()
        telling = [line for line in lines if not line.startswith((" ", "\t", "***"))]
        ending = f"exited with code {code}"
        if code < 0:
            ending = f"was killed by {signal.Signals(-code).name}"
        return f"the process {ending}" + (f": {telling[-1][:300]}" if telling else "")

    def close(self) -> None:
        self.kill()
        self.popen.wait()
        self.channel.close()
        self.chatter.close()
        os.close(self.lifeline)


class Worker:
    """Used by one thread at a time, though any thread may `retire` it."""

    def __init__(self, reference: Reference, limits: Limits) -> None:
        self.reference = reference
        self.limits = limits
        self._process: _Process | None = None
        self._greeting: dict[str, Any] | None = None
        self._unavailable: str | None = None
        self._starting = threading.Lock()

    def start(self) -> None:
        """Begins the framework's import without waiting for it."""
        with self._starting:
            if self._process is None and self._unavailable is None:
                self._process = _Process(self.reference)

    def greeting(self) -> Mapping[str, Any]:
        """The adapter's description of itself. Raises `Unavailable`."""
        if self._greeting and self._process and self._process.popen.poll() is not None:
            self.close()  # it died while idle, which is no case's fault
        self.start()
        if self._greeting is None and self._process:
            try:
                hello = self._exchange(None, (), _START_SECONDS, sys.maxsize)[0]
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
        self._process.chatter.truncate(0)
        ceiling = self._process.resident() + self.limits.memory
        return self._exchange(request, tensors, self.limits.seconds, ceiling)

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

    def _exchange(
        self,
        request: Mapping[str, Any] | None,
        tensors: Sequence[Tensor],
        seconds: float,
        ceiling: int,
    ) -> tuple[dict[str, Any], list[Tensor]]:
        process = self._process
        assert process
        deadline = time.monotonic() + seconds

        def patiently(transfer: Callable[[memoryview], int], buffer: memoryview) -> int:
            while True:
                with contextlib.suppress(TimeoutError):
                    return transfer(buffer)
                if process.resident() > ceiling:
                    limit = f"{self.limits.memory / 2**20:.0f} MiB"
                    raise Stopped(Status.MEMORY, f"stopped on growing by more than {limit}")
                if time.monotonic() > deadline:
                    raise Stopped(Status.TIMEOUT, f"stopped after {seconds:g} s with no answer")
                if process.popen.poll() is not None:  # a child of its own holds the channel open
                    raise EOFError

        def write(buffer: memoryview) -> None:
            while buffer.nbytes:
                buffer = buffer[patiently(process.channel.send, buffer) :]

        try:
            if request is not None:
                wire.send(write, request, tensors)
            return wire.receive(lambda buffer: patiently(process.channel.recv_into, buffer))
        except (EOFError, ConnectionError):
            death = Stopped(Status.CRASH, process.how_it_died())
            self.close()
            raise death from None
        except BaseException:
            self.close()  # half a message leaves the channel useless
            raise
