"""The references that are registered under the `xref.adapters` entry point."""

import shlex
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points

from xref.adapter import Reference
from xref.errors import XrefError, unknown


@cache
def _registered() -> list[Reference]:
    found = [entry.load() for entry in entry_points(group="xref.adapters")]
    if not found:
        raise XrefError("no adapters are registered: install xref with pip, even from a checkout")
    return sorted(found, key=lambda reference: (reference.position, reference.name))


def references_named(names: Sequence[str] | None) -> list[Reference]:
    """The references in the order named, or all of them."""
    if names is None:
        return _registered()
    known = {name: ref for ref in _registered() for name in (ref.name, *ref.aliases)}
    chosen = {}
    for name in names:
        if (reference := known.get(name.strip().lower())) is None:
            raise unknown("reference", name, [ref.name for ref in _registered()])
        chosen[reference.name] = reference
    return list(chosen.values())


def install_line(reference: Reference) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", reference.requirement])
