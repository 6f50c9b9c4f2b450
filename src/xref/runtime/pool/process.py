"""A worker process, and the watch on its time and memory while it is asked something."""

import contextlib
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeAlias, TypeVar

import psutil

from xref.base.limits import total_memory
from xref.records.result import Status
from xref.runtime import messages, wire
from xref.runtime.messages import Message, Outcome, Reply, Request, ServerReady

_T = TypeVar("_T")
POLL_SECONDS = 0.01
_SECONDS_BETWEEN_BASELINES = 0.05


@dataclass(frozen=True)
class Limits:
    """What one attempt may take. Memory is counted beyond the idle framework's own."""

    seconds: float = 60.0
    memory: int = field(default_factory=lambda: total_memory() // 2)


STARTING = Limits(300.0, sys.maxsize)


class Stopped(Exception):
    """The worker died, or was stopped at a limit."""

    def __init__(self, status: Status, message: str, by_signal: int | None = None) -> None:
        super().__init__(message)
        self.status, self._signal = status, by_signal

    @property
    def reply(self) -> Reply:
        return Reply(Outcome(self.status), str(self))

    @property
    def is_from_outside(self) -> bool:
        """No fault of a program's own raises these signals."""
        return self._signal in (signal.SIGKILL, signal.SIGTERM)


class Child(Protocol):
    """What supervision needs of a process: `subprocess.Popen` has it, and so has a forked one."""

    pid: int
    returncode: Any

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...


# Starts a process from its ends of the channel and the lifeline, and the file for its output.
Launch: TypeAlias = Callable[[int, int, int], Child]


class Process:
    """A running worker and the descriptors that belong to it."""

    def __init__(self, launch: Launch) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(POLL_SECONDS)
        watched, self._lifeline = os.pipe()
        self._chatter = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._files = wire.files_on(self.channel, self._patiently)
        self._limits, self._baseline = STARTING, 0
        self.began = self._measured = self._checked = -math.inf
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

    def wait_until_ready(self) -> ServerReady:
        self._limits = STARTING
        self._begin()
        ready: ServerReady = self.receive()
        return ready

    def ask(self, request: Request[_T], limits: Limits) -> _T:
        """The reply. After any exception, `Stopped` included, the process is fit only to close."""
        self.send([request], limits)
        reply: _T = self.receive()
        return reply

    def send(self, batch: Sequence[Message], limits: Limits, as_files: bool = False) -> None:
        if os.fstat(self._chatter.fileno()).st_size:
            self._chatter.truncate(0)
        self._limits = limits
        self._begin()
        try:
            for message in batch:
                messages.send(self._write, message, self._files if as_files else None)
        except (EOFError, ConnectionError):
            raise self._death() from None

    def receive(self) -> Any:
        try:
            reply = messages.receive(self._read_into, self._files)
        except (EOFError, ConnectionError):
            raise self._death() from None
        self._begin()
        return reply

    def is_in_trouble(self) -> bool:
        """Whether it has died or passed a limit, so that `receive` would not wait."""
        now = time.monotonic()
        if now - self._checked < POLL_SECONDS:
            return False
        self._checked = now
        return self._excess() is not None or self.has_ended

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

    def _death(self) -> Stopped:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        self.kill()
        code = self._child.wait()
        self._chatter.seek(max(self._chatter.seek(0, os.SEEK_END) - 4000, 0))
        lines = self._chatter.read().decode(errors="replace").strip().splitlines()
        telling = [line for line in lines if not line.startswith((" ", "\t", "***"))]
        how = f"exited with code {code}"
        if code < 0:
            how = f"was killed by {signal.Signals(-code).name}"
        message = f"the process {how}" + (f": {telling[-1][:300]}" if telling else "")
        return Stopped(Status.CRASH, message, -code if code < 0 else None)

    def _begin(self) -> None:
        """Starts the clock, and the count of memory, for the next reply."""
        now = time.monotonic()
        if now - self._measured > _SECONDS_BETWEEN_BASELINES:
            self._baseline, self._measured = self._resident(), now
        self.began = self._checked = now

    def _excess(self) -> Stopped | None:
        limits = self._limits
        if self._resident() > self._baseline + limits.memory:
            limit = f"{limits.memory / 2**20:.0f} MiB"
            return Stopped(Status.MEMORY, f"stopped on growing by more than {limit}")
        if time.monotonic() > self.began + limits.seconds:
            return Stopped(Status.TIMEOUT, f"stopped after {limits.seconds:g} s with no answer")
        return None

    def _patiently(self, transfer: Callable[..., _T], *arguments: Any) -> _T:
        while True:
            try:
                return transfer(*arguments)
            except TimeoutError:
                pass
            if excess := self._excess():
                raise excess
            if self.has_ended:  # a child of its own may hold the channel open
                with contextlib.suppress(TimeoutError):
                    return transfer(*arguments)  # its last words
                raise EOFError

    def _write(self, data: bytes | memoryview) -> None:
        remaining = memoryview(data)
        while remaining.nbytes:
            remaining = remaining[self._patiently(self.channel.send, remaining) :]

    def _read_into(self, buffer: memoryview) -> int:
        return self._patiently(self.channel.recv_into, buffer)
