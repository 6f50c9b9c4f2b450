"""What xref keeps between runs to save time. Deleting any of it changes no result."""

import os
from pathlib import Path


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("XREF_CACHE_DIR") or Path(caches, "xref"))
