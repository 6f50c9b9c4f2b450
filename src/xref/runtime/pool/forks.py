"""Fresh workers at the cost of a fork, from a parent that has imported but never computed."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence

from xref.records.result import Status
from xref.runtime.messages import ServerReady
from xref.runtime.pool.process import Process, Stopped
from xref.runtime.worker import boot
from xref.runtime.worker.forks import BECOME, NUMBER

_SECONDS_TO_ANSWER = 30.0
# Idle threads would spin on a core that another worker needs. Their number stays as it is.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
# JAX and TensorFlow would take most of a GPU at start, whoever else uses it.
_NO_PREALLOCATION = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


class _Forked:
    """A child of the fork server, which reports its process id and later its exit code."""

    def __init__(self, reports: socket.socket, descriptors: Sequence[int]) -> None:
        self._reports = reports
        self.returncode: int | None = None
        socket.send_fds(reports, [b"f"], descriptors)
        self.pid = self._number()
        self._news = select.poll()
        self._news.register(reports, select.POLLIN)

    def poll(self) -> int | None:
        return self._collect(0)

    def wait(self, timeout: float | None = None) -> int:
        if (code := self._collect(_SECONDS_TO_ANSWER if timeout is None else timeout)) is not None:
            return code
        if timeout is not None:
            raise subprocess.TimeoutExpired("a forked worker", timeout)
        self._reports.shutdown(socket.SHUT_RDWR)  # a late exit code must not pass for a process id
        self.returncode = -signal.SIGKILL
        return self.returncode

    def _collect(self, timeout: float) -> int | None:
        if self.returncode is None and self._news.poll(timeout * 1000):
            try:
                self.returncode = self._number()
            except OSError:  # the server itself is gone
                self.returncode = -signal.SIGKILL
        return self.returncode

    def _number(self) -> int:
        report = self._reports.recv(NUMBER.size, socket.MSG_WAITALL)
        if len(report) < NUMBER.size:
            raise ConnectionError("the fork server has ended")
        return int(NUMBER.unpack(report)[0])


class ForkServer:
    """Has one child at a time, which runs `serve` of the module `xref.runtime.worker.<server>`.

    The process's own environment overrules `environment`, and `variables` overrule both.
    `locations` are the files of packages that the interpreter may not have.
    """

    def __init__(
        self,
        server: str,
        imports: Sequence[str],
        environment: Mapping[str, str],
        *,
        python: str | None = None,
        variables: Mapping[str, str] | None = None,
        locations: Mapping[str, str] | None = None,
        has_user_code: bool = False,
    ) -> None:
        plan = json.dumps(
            {
                "server": server,
                "imports": imports,
                "locations": locations or {},
                "has_user_code": has_user_code,
            }
        )
        self._launch = lambda channel, lifeline, chatter: subprocess.Popen(
            [python or sys.executable, boot.__file__, str(channel), str(lifeline), plan],
            stdin=subprocess.DEVNULL,
            stdout=chatter,
            stderr=chatter,
            pass_fds=(channel, lifeline),
            env={
                **_NO_SPINNING,
                **_NO_PREALLOCATION,
                **environment,
                **os.environ,
                **(variables or {}),
            },
            start_new_session=True,  # Ctrl-C is for the host, which then ends the whole group
        )
        self._parent: Process | None = None
        self._ready: ServerReady | None = None

    @property
    def is_running(self) -> bool:
        return self._parent is not None and not self._parent.has_ended

    def start(self) -> Process:
        """Begins the imports without waiting for them."""
        if self._ready is not None and self._parent and self._parent.has_ended:
            self.close()
        self._parent = self._parent or Process(self._launch)
        return self._parent

    def failed_imports(self) -> Mapping[str, str]:
        """Raises `Stopped` if the parent does not survive its imports."""
        parent = self.start()
        if self._ready is None:
            try:
                self._ready = parent.wait_until_ready()
            except BaseException:
                self.close()
                raise
        return self._ready.failed_imports

    def fork(self, only_if_safe: bool = False) -> Process:
        """With `only_if_safe`, a parent whose imports have started threads is the worker itself."""
        self.failed_imports()
        parent = self._parent
        assert parent and self._ready
        try:
            if only_if_safe and not self._ready.is_safe_to_fork:
                parent.channel.sendall(BECOME)
                self._parent = self._ready = None
                return parent
            parent.channel.settimeout(_SECONDS_TO_ANSWER)
            return Process(lambda *descriptors: _Forked(parent.channel, descriptors))
        except (ConnectionError, TimeoutError):
            self.close()
            raise Stopped(Status.CRASH, "the process that forks its workers was lost") from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        parent, self._parent, self._ready = self._parent, None, None
        if parent:
            parent.close()
