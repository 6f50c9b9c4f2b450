"""Adapters that misbehave on purpose, for real workers to run."""

from xref.adapter import Reference


def reference(name):
    return Reference(name, name, f"{__name__}.{name}:adapter", requirement="some-framework")
