"""What xref keeps between runs to save time. Deleting any of it changes no result."""

import contextlib
import os
from pathlib import Path


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("XREF_CACHE_DIR") or Path(caches, "xref"))


def prune(top: Path, most_bytes: int) -> None:
    """Deletes the oldest files until the rest fit."""
    entries = []
    for parent, _, names in os.walk(top):
        for name in names:
            with contextlib.suppress(OSError):  # another sweep may be pruning too
                found = os.stat(path := os.path.join(parent, name))
                entries.append((found.st_mtime, max(found.st_size, 512 * found.st_blocks), path))
    for _, size, path in sorted(entries, reverse=True):
        if (most_bytes := most_bytes - size) < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
