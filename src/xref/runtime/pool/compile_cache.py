"""Where workers keep what their framework compiles, within a limit on its size."""

import contextlib
import os
import time
import zlib
from importlib import import_module
from pathlib import Path

from xref.base import config
from xref.base.limits import SizeLimit

_SIZE = SizeLimit("XREF_COMPILE_CACHE_MIB", 1024)
_SECONDS_BETWEEN_PRUNINGS = 3600


def cpu_features() -> list[str]:
    # NumPy 1.26 has this name too, though only as a module to import.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return [name for name, present in features.items() if present]


def variables() -> dict[str, str]:
    """What tells an adapter of the folder. Nothing, where none can be made."""
    # Code that was compiled for one processor may not run on another.
    folder = _top() / f"{zlib.crc32(' '.join(cpu_features()).encode()):08x}"
    try:
        _top().mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return {}
    prune_if_due()
    return {"XREF_COMPILE_CACHE": str(folder.absolute())}


def prune_if_due() -> None:
    marker, most_bytes = _top().with_suffix(".pruned"), _SIZE.bytes
    with contextlib.suppress(OSError):
        if not marker.exists() or time.time() - marker.stat().st_mtime > _SECONDS_BETWEEN_PRUNINGS:
            marker.touch()
            _delete_the_oldest(most_bytes)


def _top() -> Path:
    return config.cache_folder() / "compiled"


def _delete_the_oldest(most_bytes: int) -> None:
    entries = []
    for parent, _, names in os.walk(_top()):
        for name in names:
            with contextlib.suppress(OSError):  # another command may be pruning too
                found = os.stat(path := os.path.join(parent, name))
                entries.append((found.st_mtime, max(found.st_size, 512 * found.st_blocks), path))
    for _, size, path in sorted(entries, reverse=True):
        if (most_bytes := most_bytes - size) < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
