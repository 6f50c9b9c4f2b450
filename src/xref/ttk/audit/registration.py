"""The goldens that a script registers with TTK, read from its syntax tree."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xref.base.backports import StrEnum
from xref.engine.golden.script import Golden, GoldenFunction, Harness
from xref.engine.golden.source import Source

REGISTERS = re.compile(r"^(__golden__|__spec__)\s*[=:]|^class \w+TestSpec\b", re.MULTILINE)
_SIGNS = ("../op_host", "../op_kernel", "../op_api", "st/arch35")


class Level(StrEnum):
    KERNEL = "kernel"
    ACLNN = "aclnn"
    E2E = "e2e"


_TTK = Harness(
    expects_refusals=False,  # CANN's operator may well take what the catalogue's forbids
    defines_empty_axes=True,
    is_loose_on_form=True,
    minds_dtypes=True,
    ignores_sign_of_zero=True,
    promotes=True,
)
# In the order that a file's goldens are reported.
_HARNESSES = {
    Level.KERNEL: _TTK,
    Level.ACLNN: replace(_TTK, passes_torch=True, allows_writes=True),
    Level.E2E: replace(_TTK, passes_torch=True),
}


def registered(source: Source) -> list[Golden]:
    """As TTK reads them: a `__spec__` entry hides a `__golden__` entry of the same name."""
    file = source.file
    specs = _strings(source.assigned("__spec__"))
    for owner in source.classes:
        if owner.endswith("TestSpec") and owner not in specs.values():
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner.removesuffix("TestSpec")).lower()
            specs.setdefault(name, owner)
    goldens = {
        name: Golden(GoldenFunction(file, function), name, Level(level))
        for level, table in _levels(source.assigned("__golden__"))
        for name, function in table.items()
    }
    for name, owner in specs.items():
        cls = source.classes.get(owner)
        if cls and not cls.bases and not source.line_of(f"{owner}.golden"):
            continue  # it holds only tolerances or a third party's function
        golden = Golden(GoldenFunction(file, f"{owner}.golden"), name, _level_of(name))
        if source.line_of(customize := f"{owner}.customize_inputs"):
            golden = replace(golden, make_inputs=GoldenFunction(file, customize))
        if source.line_of(third_party := f"{owner}.third_party"):
            golden = replace(golden, third_party=GoldenFunction(file, third_party))
        goldens[name] = golden
    for name, value in _items(source.assigned("__spec__")):
        if isinstance(value, ast.Name) and value.id in source.classes:
            function = GoldenFunction(file, f"{value.id}.golden")
            rejection = f'TTK refuses a class in __spec__, and wants its name: "{value.id}".'
            goldens[name] = Golden(function, name, _level_of(name), rejection=rejection)
    makers = _input_functions(source) if goldens else {}
    return [
        replace(golden, harness=harness, make_inputs=golden.make_inputs or makers.get(name))
        for level, harness in _HARNESSES.items()
        for name, golden in goldens.items()
        if golden.level == level
    ]


def _level_of(name: str) -> Level:
    return Level.E2E if "." in name else Level.ACLNN if name.startswith("aclnn") else Level.KERNEL


def is_among_tests(file: Path) -> bool:
    """Whether a script lies among an operator's tests, in a repository of CANN's kind."""
    tests = (folder for folder in file.absolute().parents[:6] if folder.name == "tests")
    return any((folder / sign).is_dir() for folder in tests for sign in _SIGNS)


def with_sibling(golden: Golden) -> Golden:
    """An aclnn or e2e golden, with the only kernel golden in its folder."""
    if golden.level not in (Level.ACLNN, Level.E2E):
        return golden
    sources = _beside(golden.file, b"__golden__", b"__spec__")
    kernels = [g for source in sources for g in registered(source) if g.level == Level.KERNEL]
    names = {kernel.name.lower().replace("_", "") for kernel in kernels}
    return replace(golden, sibling=kernels[0]) if len(names) == 1 else golden


def switcher_beside(file: Path) -> Path | None:
    """A script that TTK loads with this one, and that switches TensorFlow to graph mode."""
    return next((s.file for s in _beside(file, b"disable_") if s.switches_to_graph_mode), None)


def _beside(file: Path, *signs: bytes) -> Iterator[Source]:
    """The scripts with one of these signs that TTK finds in a golden's folder."""
    for other in sorted(file.parent.glob("*.py")):
        with suppress(OSError, SyntaxError, ValueError):
            if not other.name.startswith("_") and any(s in other.read_bytes() for s in signs):
                yield Source(other)


def _input_functions(source: Source) -> dict[str, GoldenFunction]:
    sources = [*_beside(source.file, b"__input__"), source]
    return {
        name: GoldenFunction(each.file, function)
        for each in sources
        for _, table in _levels(each.assigned("__input__"))
        for name, function in table.items()
    }


def _levels(node: ast.expr | None) -> Iterator[tuple[str, Mapping[str, str]]]:
    for key, value in _items(node):
        if key in tuple(Level):
            yield key, _strings(value)


def _strings(node: ast.expr | None) -> dict[str, str]:
    named = ((key, getattr(value, "value", None)) for key, value in _items(node))
    return {key: value for key, value in named if isinstance(value, str)}


def _items(node: ast.expr | None) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                yield key.value, value
