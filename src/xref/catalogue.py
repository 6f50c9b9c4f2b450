"""Every operator that `xref.ops` declares, found by any of its spellings."""

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path

from xref import config, ops, plugins
from xref.errors import XrefError, unknown
from xref.spec import Operator

# Functions that do something else than the operator of their name.
_NAMESAKES = {
    "aclnnEqual": "it compares whole tensors",
    "torch.equal": "it compares whole tensors",
    "torch.select": "it takes a slice",
}


def operators() -> Mapping[str, Operator]:
    """The operators by name: all that a plugin or a module of `xref.ops` holds."""
    return _operators(config.active().plugins)


def family_of(op: Operator) -> str:
    return "foreach" if op.is_foreach else op.module.rpartition(".")[2].removeprefix("xref_plugin_")


def find(name: str) -> Operator:
    """The operator that `name` spells: `MulNoNan`, `mul`, `aclnnAvgPool3dBackward`, `torch.add`."""
    if op := operators().get(name):
        return op
    if reason := why_a_namesake(name):
        raise XrefError(f"the operator {name} is outside xref's catalogue: {reason}")
    key = spelling_key(name)
    if op := _by_spelling(config.active().plugins).get(key):
        return op
    raise unknown("operator", name, operators())


def why_a_namesake(function: str) -> str | None:
    """Its methods and its forms that work in place count too."""
    plain = re.sub(r"^torch\.(?:Tensor\.|ops\.aten\.)?(\w+?)_?(\.\w+)?$", r"torch.\1", function)
    return _NAMESAKES.get(plain.replace("aclnnInplace", "aclnn"))


def spelling_key(name: str) -> str:
    bare = re.sub(r"[\s_-]", "", name.rpartition(".")[2].lower())
    return bare.removeprefix("aclnn")


def built_in() -> dict[str, Operator]:
    """xref's own operators. It reads no configuration, and loads no plugin."""
    found: dict[str, Operator] = {}
    for module in pkgutil.iter_modules(ops.__path__):
        for op in plugins.held_by(import_module(f"{ops.__name__}.{module.name}")):
            if isinstance(op, Operator) and found.setdefault(op.name, op) is not op:
                raise RuntimeError(f"the operator {op.name} is declared twice")
    return found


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
