"""Fresh workers at the cost of a fork, from a parent that has imported but never computed."""

import select
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence

from xref.pool.process import Process, booting
from xref.worker.forks import NUMBER


class _Forked:
    """A child of the fork server, which reports its process id and later its exit code."""

    def __init__(self, reports: socket.socket, descriptors: Sequence[int]) -> None:
        self._reports = reports
        self.returncode: int | None = None
        socket.send_fds(reports, [b"f"], descriptors)
        self.pid = self._number()

    def poll(self) -> int | None:
        return self._collect(0)

    def wait(self, timeout: float | None = None) -> int:
        if (code := self._collect(timeout)) is None:
            raise subprocess.TimeoutExpired("a forked worker", timeout or 0)
        return code

    def _collect(self, timeout: float | None) -> int | None:
        if self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            try:
                self.returncode = self._number()
            except ConnectionError:  # the server itself is gone
                self.returncode = -signal.SIGKILL
        return self.returncode

    def _number(self) -> int:
        report = self._reports.recv(NUMBER.size, socket.MSG_WAITALL)
        if len(report) < NUMBER.size:
            raise ConnectionError("the fork server has ended")
        return int(NUMBER.unpack(report)[0])


class ForkServer:
    """Has one child at a time, which runs `serve` of the module `xref.worker.<server>`."""

    def __init__(self, server: str, imports: Sequence[str], environment: Mapping[str, str]) -> None:
        self._launch = booting("forks", [server, *imports], environment)
        self._parent: Process | None = None

    def fork(self) -> Process:
        """Raises `Stopped` if the parent does not survive its imports."""
        if self._parent and self._parent.has_ended:
            self.close()
        try:
            if self._parent is None:
                self._parent = Process(self._launch)
                self._parent.greeting()
                self._parent.channel.settimeout(None)
            reports = self._parent.channel
            return Process(lambda *descriptors: _Forked(reports, descriptors))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        parent, self._parent = self._parent, None
        if parent:
            parent.close()
