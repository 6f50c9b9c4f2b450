"""Starts a worker: `python boot.py CHANNEL_FD LIFELINE_FD SERVER ARGUMENT...`.

xref and the adapter are loaded by location, so the interpreter need not have them installed, and
the host's other packages stay out of its import path.
"""

import fcntl
import importlib
import importlib.util
import os
import resource
import signal
import sys
import threading


def die_with_host(lifeline: int) -> None:
    """Ends this process group when the host's end of the pipe closes, however the host ended."""
    if sys.platform == "linux":
        # The kernel does it, so it works while a framework spins and holds the interpreter.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def load_package(directory: str) -> None:
    name = os.path.basename(directory)
    spec = importlib.util.spec_from_file_location(name, os.path.join(directory, "__init__.py"))
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def main() -> None:
    channel, lifeline, server, *arguments = sys.argv[1:]
    die_with_host(int(lifeline))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    load_package(os.path.dirname(here))
    if server == "serve":
        load_package(arguments[-1])  # the adapter's
    importlib.import_module(f"xref.worker.{server}").serve(int(channel), *arguments)


if __name__ == "__main__":
    main()
