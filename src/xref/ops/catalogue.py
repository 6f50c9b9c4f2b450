"""Every operator that `xref.ops` declares, found by any of its spellings."""

import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from xref.base import config
from xref.errors import XrefError, unknown
from xref.ops.qualified import Departure, FrameworkFunction, departures, is_qualified, short_form
from xref.runtime import plugins
from xref.spec import Operator

# The subpackages of `xref.ops`. Each adapter has a module of routes by each of these names.
GROUPS = ("elementwise", "special", "reduction", "indexing", "layout", "linalg", "nn", "quant")


def operators() -> Mapping[str, Operator]:
    """The operators by name: all that a plugin or a module of `xref.ops` holds."""
    return _operators(config.active().plugins)


def family_of(op: Operator) -> str:
    """The `FAMILY` of its module. Finding ids hold it, so it must not change when a file moves."""
    if op.is_foreach:
        return "foreach"
    of_a_plugin = op.module.rpartition(".")[2].removeprefix("xref_plugin_")
    return getattr(sys.modules.get(op.module), "FAMILY", of_a_plugin)


def find(name: str) -> Operator:
    """The operator that `name` spells: `MulNoNan`, `mul`, `aclnnAvgPool3dBackward`, `torch.add`.

    It stands for all of its cases, so a function that is the operator only in part is refused.
    """
    if op := operators().get(name):
        return op
    found = function(name)
    if found.departure.departs_from(found.op):
        raise found.not_the_operator("in every call")
    return found.op


def function(name: str, attrs: Mapping[str, Any] | None = None) -> FrameworkFunction:
    """What `name` means in a call with these attributes."""
    if op := operators().get(name) or (name.startswith("cann_") and _of_cann().get(name)):
        return FrameworkFunction(name, op)
    spelling, departure = _looked_up(name)
    if departure is None:
        hint = f"; write {op.name} to mean xref's own" if (op := spelled(spelling)) else ""
        raise XrefError(f"the function {name} is outside xref's catalogue{hint}")
    if departure.refusal:
        raise XrefError(f"the operator {name} is outside xref's catalogue: {departure.refusal}")
    if (op := spelled(departure.op or spelling)) is None:
        raise unknown("operator", name, operators())
    found = FrameworkFunction(name, op, departure)
    given = {
        found.own_name(keyword) for keyword, value in (attrs or {}).items() if value is not None
    }
    if departure.with_axis and "axis" in given:
        return replace(found, op=operators()[departure.with_axis])
    return found


def spelled(name: str) -> Operator | None:
    """The operator of this name or alias, whatever a framework's function of that name does."""
    return _by_spelling(config.active().plugins).get(spelling_key(name))


def _looked_up(name: str) -> tuple[str, Departure | None]:
    """The part that spells an operator, and how the function departs from it, if known."""
    if is_qualified(name):
        short = short_form(name)
        spelling = short.split(".")[1 if short.startswith("aten.") else -1]
        return spelling, departures().get(short)
    if not name.strip().lower().startswith("aclnn"):
        return name, Departure()
    key = spelling_key(name).removeprefix("inplace")
    forward = key.removesuffix("backward")
    departure = _aclnn_departures().get(forward, Departure())
    if forward != key:
        departure = replace(
            departure, op=departure.op and f"{departure.op}_backward", with_axis=None
        )
    return key, departure


@cache
def _aclnn_departures() -> Mapping[str, Departure]:
    """CANN's functions follow PyTorch's of the same name."""
    return {
        spelling_key(name): departure
        for space in ("F", "aten", "aclnn")
        for name, departure in departures().items()
        if name.rpartition(".")[0] == space
    }


def spelling_key(name: str) -> str:
    bare = re.sub(r"[\s_-]", "", name.rpartition(".")[2].lower())
    return bare.removeprefix("aclnn")


def built_in() -> dict[str, Operator]:
    """xref's own operators. It reads no configuration, and loads no plugin."""
    found: dict[str, Operator] = {}
    for module in (module for group in GROUPS for module in _modules_of(group)):
        for op in plugins.held_by(module):
            if isinstance(op, Operator) and found.setdefault(op.name, op) is not op:
                raise RuntimeError(f"the operator {op.name} is declared twice")
    return found


@cache
def _of_cann() -> Mapping[str, Operator]:
    held = (op for module in _modules_of("cann") for op in plugins.held_by(module))
    return {op.name: op for op in held if isinstance(op, Operator) and op.name.startswith("cann_")}


def _modules_of(group: str) -> list[ModuleType]:
    package = import_module(f"xref.ops.{group}")
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [import_module(module.name) for module in found]


@cache
def _operators(files: tuple[Path, ...]) -> Mapping[str, Operator]:
    found = built_in()
    for plugin, op in plugins.members(Operator, files):
        if found.setdefault(op.name, op) is not op:
            plugins.warn(plugin, f"cannot add a second operator named {op.name}")
    return dict(sorted(found.items()))


@cache
def _by_spelling(files: tuple[Path, ...]) -> Mapping[str, Operator]:
    aliased = {spelling_key(alias): op for op in operators().values() for alias in op.aliases}
    return aliased | {spelling_key(name): op for name, op in operators().items()}
