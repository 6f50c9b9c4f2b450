"""A folder of what xref keeps between runs, within a limit on its size."""

import hashlib
import json
import os
import time
import uuid
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xref.base import config
from xref.base.limits import SizeLimit

_SECONDS_BETWEEN_PRUNINGS = 3600


@dataclass(frozen=True)
class CacheFolder:
    """Any number of processes may share it. A file that is lost or damaged only costs time."""

    name: str
    limit: SizeLimit

    @property
    def path(self) -> Path:
        return config.cache_folder() / self.name

    def prepare(self) -> bool:
        """Whether the folder is there now."""
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            return False
        self.prune_if_due()
        return True

    def read(self, key: object) -> Any:
        """The JSON that was written under this key, or None."""
        file = self._file(key)
        try:
            name, value = json.loads(zlib.decompress(file.read_bytes()))  # zlib has a checksum
        except (OSError, TypeError, ValueError, zlib.error):
            return None
        with suppress(OSError):
            os.utime(file)  # what is still in use is deleted last
        return value if name == file.name else None

    def write(self, key: object, value: object) -> None:
        file, scratch = self._file(key), self.path / uuid.uuid4().hex
        if self.prepare():
            with suppress(OSError):
                scratch.write_bytes(zlib.compress(json.dumps([file.name, value]).encode()))
                scratch.replace(file)

    def prune_if_due(self) -> None:
        marker, most_bytes = self.path.with_suffix(".pruned"), self.limit.bytes
        with suppress(OSError):
            last = marker.stat().st_mtime if marker.exists() else 0
            if time.time() - last > _SECONDS_BETWEEN_PRUNINGS:
                marker.touch()
                self._delete_the_oldest(most_bytes)

    def _file(self, key: object) -> Path:
        return self.path / hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def _delete_the_oldest(self, most_bytes: int) -> None:
        entries = []
        for parent, _, names in os.walk(self.path):
            for name in names:
                with suppress(OSError):  # another command may be pruning too
                    found = os.stat(path := os.path.join(parent, name))
                    size = max(found.st_size, 512 * found.st_blocks)
                    entries.append((found.st_mtime, size, path))
        for _, size, path in sorted(entries, reverse=True):
            if (most_bytes := most_bytes - size) < 0:
                with suppress(OSError):
                    os.unlink(path)
