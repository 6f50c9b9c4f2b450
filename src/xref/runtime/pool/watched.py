"""A worker for a Python session, in which the user may rebuild a kernel between two calls."""

import contextlib
import os
import time

from xref.runtime.pool.process import Stopped
from xref.runtime.pool.workers import Worker
from xref.runtime.warm.staleness import changed_file

_SECONDS_TO_BUILD = 0.01  # at the least, so a tight loop need not look at the files


class WatchedWorker(Worker):
    """It starts anew when a file of the user's that it has loaded has changed."""

    _imported_ns = 0

    def start(self) -> None:
        if self.user_modules and self.is_running and self._may_be_stale():
            self.close()
        if not self.has_imported:
            self._imported_ns = time.time_ns()
        super().start()

    def discard(self) -> None:
        super().discard()
        if self.user_modules:  # only a running worker can say what was loaded
            self._server.close()

    def _may_be_stale(self) -> bool:
        if time.monotonic() - self.process.began < _SECONDS_TO_BUILD:
            return False
        with contextlib.suppress(Stopped):
            files = {path: os.path.exists(path) for path in self.files().own}
            return changed_file(files, self._imported_ns) is not None
        return True
