"""A fork server: imports libraries once, then forks one fresh worker after another.

It never computes, as a library whose thread pool has started hangs in a forked child.
"""

import contextlib
import gc
import os
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from xref.runtime import messages
from xref.runtime.warm.files import watch_user_code
from xref.runtime.worker import blame
from xref.runtime.worker.lifeline import die_with_host

NUMBER = struct.Struct("<q")
BECOME = b"b"  # asks the server to be the worker itself


def serve(descriptor: int, server: str, imports: Sequence[str], has_user_code: bool) -> None:
    requests = socket.socket(fileno=descriptor)
    serve_child = import_module(f"xref.runtime.worker.{server}").serve
    if has_user_code:
        watch_user_code()
    failed = {}
    gc.disable()  # it would take up to a third of a framework's import, and find little
    for name in imports:
        try:
            import_module(name)
        except Exception as error:
            failed[name] = blame.describe(error)
    gc.freeze()  # a child's collector would otherwise copy every page
    gc.enable()
    messages.send(requests.sendall, messages.ServerReady(failed, _is_safe_to_fork()))
    while True:
        asked, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if asked == BECOME:
            serve_child(requests.detach())
        if not descriptors:
            return
        if (child := os.fork()) == 0:
            _become_worker(requests, descriptors, serve_child)
        for inherited in descriptors:
            os.close(inherited)
        status = os.waitpid(child, 0)[1]
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)  # whatever it started
        requests.sendall(NUMBER.pack(os.waitstatus_to_exitcode(status)))


def _is_safe_to_fork() -> bool:
    """Whether no library has a thread, which a child would lack and wait for."""
    if sys.platform != "linux" or threading.active_count() > 2:  # this one and the lifeline's
        return False
    if (child := os.fork()) == 0:  # OpenBLAS ends its threads at a fork, and starts them anew
        os._exit(0)
    os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) <= 2


def _become_worker(
    requests: socket.socket, descriptors: Sequence[int], serve_child: Callable[[int], None]
) -> NoReturn:
    channel, lifeline, chatter = descriptors
    try:
        os.setsid()  # before the host learns the id, so that it always has a group to kill
        requests.sendall(NUMBER.pack(os.getpid()))
        requests.close()
        die_with_host(lifeline)
        os.dup2(chatter, 1)
        os.dup2(chatter, 2)
        serve_child(channel)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
