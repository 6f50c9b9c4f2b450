"""The references by name: the adapters that are registered, and the user's variants of them."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec.structs import asdict

from xref.adapter import REDUCED_PRECISION, Reference, Routes
from xref.base import config
from xref.errors import XrefError, unknown
from xref.runtime import plugins


def references_named(names: Sequence[str] | None) -> list[Reference]:
    """The references in the order named, or those that run unasked."""
    settings = config.active()
    adapters = _adapters(settings.plugins)
    if names is None:
        names = [name for name, reference in adapters.items() if reference.by_default]
    chosen = (_resolved(name.strip(), adapters, settings.references) for name in names)
    return list({reference.name: reference for reference in chosen}.values())


def error_patterns(kind: str) -> list[str]:
    """Those of every adapter, as a plugin or a golden script may call any framework."""
    adapters = _adapters(config.active().plugins).values()
    return [each.error_patterns[kind] for each in adapters if kind in each.error_patterns]


def install_line(reference: Reference) -> str:
    python = reference.python or sys.executable
    return shlex.join([python, "-m", "pip", "install", *reference.requirement.split()])


@cache
def _adapters(files: tuple[Path, ...]) -> Mapping[str, Reference]:
    found: dict[str, Reference] = {}
    for plugin, reference in plugins.members(Reference, files):
        if found.setdefault(reference.name, reference) != reference:
            plugins.warn(plugin, f"cannot add a second reference named {reference.name}")
    if not found:
        raise XrefError("no adapters are registered: install xref with pip, even from a checkout")
    for plugin, routes in plugins.members(Routes, files):
        if known := found.get(routes.reference):
            found[known.name] = replace(known, more_routes=(*known.more_routes, routes.bindings))
        else:
            plugins.warn(plugin, f"has routes for {routes.reference}, which is no adapter")
    return dict(sorted(found.items(), key=lambda entry: (entry[1].position, entry[0])))


def _resolved(
    spelling: str, adapters: Mapping[str, Reference], named: Mapping[str, config.Named]
) -> Reference:
    name, at, python = spelling.partition("@")
    variant = named.get(name)
    wanted = (variant.adapter if variant else name).lower()
    spelt = (r for r in adapters.values() if wanted in (r.name.lower(), *r.aliases))
    if (reference := next(spelt, None)) is None:
        if variant:
            raise XrefError(f"reference {name}: {unknown('adapter', variant.adapter, adapters)}")
        raise unknown("reference", name, [*adapters, *named])
    if variant:
        how = {key: value for key, value in asdict(variant).items() if key != "adapter"}
        if how.pop("reduced_precision"):
            how["variables"] = {REDUCED_PRECISION: "1", **variant.variables}
        elif variant.device != "cpu":  # cuBLAS, cuDNN and TensorRT obey it under any adapter
            how["variables"] = {"NVIDIA_TF32_OVERRIDE": "0", **variant.variables}
        reference = replace(reference, name=name, **how)
    if at and not python:
        raise XrefError(f"{spelling} names no interpreter: write {name}@/path/to/python")
    if at:
        interpreter = config.interpreter_at(python, Path.cwd())
        reference = replace(reference, name=f"{reference.name}@{python}", python=interpreter)
    return reference
