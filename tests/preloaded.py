"""Processes of their own that need not spend a second on importing xref and its operators."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import cache
from multiprocessing import context, forkserver
from pathlib import Path

_READ_AT_ANY_TIME = ("XREF_", "XDG_", "PYTEST_", "FAULTS")


def _read_at_start():
    return {k: v for k, v in os.environ.items() if not k.startswith(_READ_AT_ANY_TIME)}


_usual = {}


def note_the_usual_environment():
    _usual.update(_read_at_start())


@cache
def _start_server():
    multiprocessing.set_forkserver_preload(["pytest", "preloaded_modules"])
    os.environ["PYTHONPATH"], before = str(Path(__file__).parent), os.environ.get("PYTHONPATH")
    try:
        forkserver.ensure_running()
    finally:
        del os.environ["PYTHONPATH"]
        os.environ.update({"PYTHONPATH": before} if before else {})


def is_as_good_as_new():
    """Whether a new interpreter would start as the server does."""
    return sys.platform == "linux" and _read_at_start() == _usual


class Process(context.ForkServerProcess):
    """Has the environment of its parent, and not of the server."""

    def start(self):
        _start_server()
        self.environment = dict(os.environ)
        super().start()

    def run(self):
        os.environ.clear()
        os.environ.update(self.environment)
        super().run()


class Context(context.ForkServerContext):
    Process = Process


def command(arguments, cwd=None):
    """What `python -m xref` gives."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("stdout", "stderr")]
        process = Process(target=_main, args=(arguments, os.path.abspath(cwd or "."), files))
        process.start()
        try:
            process.join(300)
            assert process.exitcode is not None, f"{arguments} does not end"
        finally:
            process.kill()
        outputs = (file.read_text() for file in files)
        return subprocess.CompletedProcess(arguments, process.exitcode, *outputs)


def _main(arguments, cwd, files):
    from preloaded_modules import PATH
    from xref.__main__ import main

    for descriptor, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.chdir(cwd)
    sys.argv[:], sys.path[:] = ["xref", *arguments], [cwd, *PATH]
    try:
        main()
    finally:
        atexit._run_exitfuncs()
