"""Can I trust this reference? The names here are the whole public API."""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "XrefError",
    "assert_gradients",
    "assert_matches",
    "compare",
    "drift",
    "fuzz",
    "golden",
    "trace",
]

if TYPE_CHECKING:
    from xref.api import assert_gradients, assert_matches, compare, fuzz, golden
    from xref.errors import XrefError
    from xref.models import drift, trace


def __getattr__(name: str) -> Any:
    # Lazy, because workers and `xref --help` import this package without the host's dependencies.
    if name not in __all__:
        raise AttributeError(f"module 'xref' has no attribute {name!r}")
    import random
    from importlib import import_module

    homes = {"XrefError": "xref.errors", "drift": "xref.models", "trace": "xref.models"}
    state = random.getstate()  # importing rich draws from the program's generator
    try:
        return getattr(import_module(homes.get(name, "xref.api")), name)
    finally:
        random.setstate(state)
