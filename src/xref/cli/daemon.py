"""The process behind `xref warm`: it runs one command at a time, on workers that it keeps."""

import contextlib
import fcntl
import io
import json
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from xref import cli
from xref.base import config
from xref.base.arrays import numpy_dtype
from xref.cli import options
from xref.engine import Engine
from xref.runtime import plugins
from xref.runtime.messages import FileList, Ping
from xref.runtime.pool import Limits, Stopped, Worker
from xref.runtime.warm import client, files, staleness

_SECONDS_IN_LINE = 3.0  # a cold start would be under way by then
_SECONDS_BETWEEN_SIGNS = 0.5
_PING = Limits(seconds=2.0)
_WARM_UP = (["compare", "tanh", "--shape", "2"], ["compare", "tanh", "--dtype", "bfloat16"])


class _KeptEngine(Engine):
    def __exit__(self, *exception: object) -> None:
        """The workers outlive the command."""


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, take: Callable[[str], object], is_terminal: bool) -> None:
        self._take, self._is_terminal = take, is_terminal

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError("a text stream")
        self._take(text)
        return len(text)

    def isatty(self) -> bool:
        return self._is_terminal


@dataclass
class _Job:
    request: Mapping[str, Any]
    channel: socket.socket
    done: threading.Event = field(default_factory=threading.Event)
    sending: threading.Lock = field(default_factory=threading.Lock)

    def reply(self, **message: object) -> None:
        with self.sending, contextlib.suppress(OSError):
            self.channel.sendall(json.dumps(message).encode() + b"\n")


class Daemon:
    def __init__(self, idle_seconds: float, flags: Sequence[str]) -> None:
        self._idle_seconds, self._flags = idle_seconds, flags
        self._started, self._folder = time.time_ns(), os.getcwd()
        self._environment = dict(os.environ)
        self._engine = options.kept_engine = _KeptEngine()
        self._jobs: queue.Queue[_Job] = queue.Queue()
        self._turn = threading.Lock()
        self._running: _Job | None = None
        self._files: dict[str, bool] = {}  # and whether each existed
        self._commands = 0
        self._is_ready = False

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self._interrupt)
        files.watch_user_code()
        numpy_dtype("bfloat16")  # this import stops every thread, which a client takes for a hang
        with socket.socket(socket.AF_UNIX) as listener:
            Path(client.address()).unlink(missing_ok=True)
            listener.bind(client.address())
            listener.listen(64)
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            try:
                with self._turn:
                    for command in _WARM_UP:
                        cli.exit_code_of([*command, *self._flags])
                    self._note_files()
                    self._is_ready = True
                with contextlib.suppress(queue.Empty):
                    while True:
                        self._take(self._jobs.get(timeout=self._idle_seconds))
            finally:
                Path(client.address()).unlink(missing_ok=True)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                channel = listener.accept()[0]
                threading.Thread(target=self._attend, args=[channel], daemon=True).start()

    def _attend(self, channel: socket.socket) -> None:
        with channel, contextlib.suppress(OSError, ValueError):
            job = _Job(json.loads(channel.makefile("rb").readline()), channel)
            job.reply()
            if job.request["do"] == "status":
                job.reply(**self._status())
            elif not (self._is_ready and self._turn.acquire(timeout=_SECONDS_IN_LINE)):
                job.reply(cold="the warm workers are busy")
            else:
                self._jobs.put(job)
                while not job.done.wait(_SECONDS_BETWEEN_SIGNS):
                    job.reply()
                    has_left = select.select([channel], [], [], 0)[0]
                    if has_left and self._running is job:
                        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def _interrupt(self, *_: object) -> None:
        if self._running:
            self._running = None
            raise KeyboardInterrupt

    def _take(self, job: _Job) -> None:
        request = job.request
        variable = staleness.changed_variable(self._environment, request["environment"])
        if file := staleness.changed_file(self._files, self._started):
            self._start_over(job, f"{file} has changed")
        elif variable or request["cpus"] != client.cpus():
            job.reply(cold=f"{variable or 'the set of CPUs'} is not as at `xref warm start`")
        elif plugins.warnings:
            job.reply(cold="a plugin is broken")  # a cold run says how, each time
        elif not self._workers_answer():
            self._start_over(job, "a warm worker did not answer")
        else:
            printed: list[str] = []
            code = 130
            with contextlib.suppress(KeyboardInterrupt), self._as_the_client(job, printed.append):
                self._running = job
                code = cli.exit_code_of(request["arguments"])
                self._running = None
            self._commands += 1
            job.reply(code=code, stdout="".join(printed))
            self._note_files()
        job.done.set()
        self._turn.release()

    @contextlib.contextmanager
    def _as_the_client(self, job: _Job, take_output: Callable[[str], object]) -> Iterator[None]:
        request = job.request
        os.chdir(request["folder"])
        os.umask(request["umask"])
        for name in os.environ.keys() - request["environment"].keys():
            del os.environ[name]
        os.environ.update(request["environment"].items() - os.environ.items())
        output = _Stream(take_output, request["terminals"][0])
        errors = _Stream(lambda text: job.reply(stderr=text), request["terminals"][1])
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
            yield

    def _workers_answer(self) -> bool:
        try:
            for worker in self._engine.workers:
                if worker.is_running:
                    worker.process.ask(Ping(), _PING)
        except Stopped:
            return False
        return True

    def _note_files(self) -> None:
        paths = {*files.installed_files(), *files.user_files(), *map(str, config.active().plugins)}
        for worker in self._engine.workers:
            paths.update(_files_kept_by(worker))
        self._files |= {path: os.path.exists(path) for path in paths - self._files.keys()}

    def _status(self) -> dict[str, object]:
        return {
            "running": True,
            "ready": self._is_ready,
            "pid": os.getpid(),
            "socket": client.address(),
            "references": [w.reference.name for w in self._engine.workers if w.has_imported],
            "commands": self._commands,
            "idle_seconds": self._idle_seconds,
        }

    def _start_over(self, job: _Job, why: str) -> NoReturn:
        """The workers end with the descriptors that tie them to this program."""
        job.reply(cold=f"{why}; the warm workers are starting anew")
        with contextlib.suppress(OSError):
            os.chdir(self._folder)
        os.execve(sys.executable, sys.orig_argv, self._environment)


def _files_kept_by(worker: Worker) -> list[str]:
    """Ends each process that has run the user's code, which may keep anything from any file."""
    reference = worker.reference
    listed = FileList((), ())
    if worker.is_running and reference.is_built_in:
        with contextlib.suppress(Stopped):
            listed = worker.files()
    if not reference.is_built_in or (reference.imports and not listed.installed):
        worker.close()
    elif worker.user_modules:
        worker.discard()
    if reference.python or worker.user_modules:
        worker.forgive()  # what it lacks would be installed where nothing is watched
    # A plugin's routes are loaded after the fork, and have ended with it.
    has_ended = reference.more_routes and not reference.imports
    return [*listed.installed, *(() if has_ended else listed.own)]


def main() -> None:
    with open(f"{client.address()}.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # another was quicker
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        Daemon(float(sys.argv[1]), sys.argv[2:]).serve()
