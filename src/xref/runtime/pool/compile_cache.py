"""Where workers keep what their framework compiles."""

import zlib
from importlib import import_module

from xref.base.caches import CacheFolder
from xref.base.limits import SizeLimit

_FOLDER = CacheFolder("compiled", SizeLimit("XREF_COMPILE_CACHE_MIB", 1024))
prune_if_due = _FOLDER.prune_if_due


def cpu_features() -> list[str]:
    # NumPy 1.26 has this name too, though only as a module to import.
    features = import_module("numpy._core._multiarray_umath").__cpu_features__
    return [name for name, present in features.items() if present]


def variables() -> dict[str, str]:
    """What tells an adapter of the folder. Nothing, where none can be made."""
    # Code that was compiled for one processor may not run on another.
    folder = _FOLDER.path / f"{zlib.crc32(' '.join(cpu_features()).encode()):08x}"
    return {"XREF_COMPILE_CACHE": str(folder.absolute())} if _FOLDER.prepare() else {}
