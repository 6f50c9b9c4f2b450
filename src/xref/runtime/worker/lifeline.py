"""No worker outlives its host."""

import fcntl
import os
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
