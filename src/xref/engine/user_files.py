"""What a long run has used of the user's files, so that it is not resumed after they change."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from xref.base import config
from xref.runtime.pool import Stopped, Worker
from xref.runtime.warm.files import user_files

_UNKNOWN = "unknown"  # equal to no file's digest


class UserFiles:
    """Make it before the workers start."""

    def __init__(self) -> None:
        self._began = time.time_ns()
        self._seen: set[str] = set()

    def new_digests(self, workers: Iterable[Worker], with_host: bool = False) -> dict[str, str]:
        """Of the files that it has not given before."""
        paths = {*user_files(), *map(str, config.active().plugins)} if with_host else set()
        for worker in workers:
            with suppress(Stopped):
                paths.update(worker.files().own if worker.is_running else ())
        digests = {}
        for path in paths - self._seen:
            with suppress(OSError):  # a temporary file
                has_changed = os.stat(path).st_ctime_ns >= self._began  # perhaps since it was read
                digests[path] = _UNKNOWN if has_changed else digest_of(path)
        self._seen.update(digests)
        return digests


def digest_of(path: str | os.PathLike[str]) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def changed_file(digests: Mapping[str, str]) -> str | None:
    for path, digest in digests.items():
        with suppress(OSError):
            if digest_of(path) == digest:
                continue
        return path
    return None
