"""Every operator that `xref.ops` declares, found by any of its spellings."""

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from xref import ops
from xref.errors import unknown
from xref.spec import Operator


@cache
def operators() -> Mapping[str, Operator]:
    """The operators by name: all that a module of `xref.ops` holds, alone or in a list."""
    found: dict[str, Operator] = {}
    for module in pkgutil.iter_modules(ops.__path__):
        for member in vars(import_module(f"{ops.__name__}.{module.name}")).values():
            for op in _operators_in(member):
                if found.setdefault(op.name, op) is not op:
                    raise RuntimeError(f"the operator {op.name} is declared twice")
    return dict(sorted(found.items()))


def family_of(op: Operator) -> str:
    return "foreach" if op.is_foreach else op.module.rpartition(".")[2]


def find(name: str) -> Operator:
    """The operator that `name` spells: `MulNoNan`, `mul`, `aclnnAvgPool3dBackward`, `torch.add`."""
    if name in operators():
        return operators()[name]
    key = spelling_key(name)
    if op := _by_spelling().get(key):
        return op
    raise unknown("operator", name, operators())


def spelling_key(name: str) -> str:
    bare = re.sub(r"[\s_-]", "", name.rpartition(".")[2].lower())
    return bare.removeprefix("aclnn")


@cache
def _by_spelling() -> Mapping[str, Operator]:
    aliased = {spelling_key(alias): op for op in operators().values() for alias in op.aliases}
    return aliased | {spelling_key(name): op for name, op in operators().items()}


def _operators_in(member: object) -> list[Operator]:
    members = member if isinstance(member, list) else [member]
    return [op for op in members if isinstance(op, Operator)]
