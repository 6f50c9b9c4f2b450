"""Stops a golden at its first attempt to use the network or start a program.

This catches honest code, through Python's audit events. It does not hold against native code or
against a script that sets out to evade it.
"""

import os
import socket
import sys
import sysconfig
from collections.abc import Callable
from importlib import import_module
from types import FrameType
from typing import Any, NoReturn

_SOCKET, _PROGRAM = "opens a socket", "starts a program"
_EVENTS = {
    **dict.fromkeys(
        (
            "socket.__new__",
            "socket.bind",
            "socket.connect",
            "socket.getaddrinfo",
            "socket.gethostbyaddr",
            "socket.gethostbyname",
            "socket.getnameinfo",
            "socket.sendto",
        ),
        _SOCKET,
    ),
    **dict.fromkeys(
        (
            "os.exec",
            "os.fork",
            "os.forkpty",
            "os.posix_spawn",
            "os.spawn",
            "os.system",
            "subprocess.Popen",
            "_posixsubprocess.fork_exec",
        ),
        _PROGRAM,
    ),
}
_INSTALLED = tuple(
    {os.path.dirname(socket.__file__) + os.sep}
    | {sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")}
)


def is_installed(file: str) -> bool:
    return file.startswith((*_INSTALLED, "<frozen ")) or f"{os.sep}site-packages{os.sep}" in file


def install(stop: Callable[[str, FrameType | None], NoReturn]) -> None:
    """`stop` must end the process: an exception could be caught, and the script would go on."""

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        frame = sys._getframe(1)
        if _library_is_importing(frame):
            # Libraries look around as they load (is there IPv6? which CPU?) and cope with a no.
            raise PermissionError(f"xref does not allow {event} here")
        stop(f"{_EVENTS[event]} ({event})", frame)

    sys.addaudithook(watch)
    # multiprocessing calls this directly, and before Python 3.14 it raises no event.
    vars(import_module("_posixsubprocess"))["fork_exec"] = lambda *arguments: sys.audit(
        "_posixsubprocess.fork_exec"
    )


def _library_is_importing(frame: FrameType | None) -> bool:
    while frame and is_installed(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False
