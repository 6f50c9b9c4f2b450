"""A job runner's SIGTERM and a closed terminal's SIGHUP end a command as cleanly as Ctrl-C."""

import math
import signal
import time

# `timeout` and systemd send more than one signal at once, which would cut the clearing up short.
_SECONDS_TO_CLEAR_UP = 5.0


class Termination:
    def __init__(self) -> None:
        self.exit_code: int | None = None
        self._last = -math.inf
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # not under nohup
                signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, _: object) -> None:
        if time.monotonic() - self._last > _SECONDS_TO_CLEAR_UP:
            self.exit_code, self._last = 128 + number, time.monotonic()
            raise KeyboardInterrupt
