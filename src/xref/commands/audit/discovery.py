"""Finds the goldens that a file, a folder, `file.py:function` or `module:function` names."""

import ast
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path

from xref.engine.golden.script import Golden, GoldenFunction
from xref.engine.golden.source import Source
from xref.errors import XrefError, unknown
from xref.ops import catalogue
from xref.runtime.worker.golden.guard import is_installed
from xref.ttk.audit.registration import REGISTERS, is_among_tests, registered, with_sibling

_MARK = r"(golden|reference|ref|expected|expect|cpu|numpy|np|torch|my|impl|fn|func)"
_AFFIXES = re.compile(rf"^({_MARK}_)+|(_{_MARK})+$", re.IGNORECASE)
_GENERIC = re.compile(r"(\w+_)?(golden|reference|ref)(_\w+)?", re.IGNORECASE)
_ARRAY_LIBRARIES = {"numpy", "torch", "tensorflow", "jax", "scipy"}
_NOT_THE_PROJECTS = {*sys.stdlib_module_names, *_ARRAY_LIBRARIES, "xref"}
_UNREADABLE = (OSError, SyntaxError, ValueError)


class NoGoldens(XrefError):
    """A folder holds none."""


def discover(
    target: str, op: str | None = None, wanted: Callable[[Path], bool] = lambda script: True
) -> list[Golden]:
    """`op` is a catalogue name. Raises `XrefError` if the target names no golden."""
    path, function, module = _resolved(target)
    if path.is_dir():
        scripts = scripts_in(path)
        goldens = [
            g for file in filter(wanted, scripts) for g in _in_file(file, None, chosen=False)
        ]
        if not (goldens or any(_in_file(file, None, chosen=False) for file in scripts)):
            raise NoGoldens(f"{target}: no golden scripts in it")
    else:
        scripts = []
        goldens = _named(path, function, op) if function else _in_file(path, op, chosen=True)
        goldens = goldens if wanted(path) else []
    goldens = [replace(golden, module=module) for golden in goldens]
    return [_with_imports(golden, scripts) for golden in map(with_sibling, goldens)]


def place_of(target: str) -> Path:
    return _resolved(target)[0]


def _resolved(target: str) -> tuple[Path, str | None, str | None]:
    if os.path.exists(target):
        return Path(target), None, None
    place, colon, function = target.rpartition(":")
    if colon and os.path.isfile(place):
        return Path(place), function, None
    is_module = all(part.isidentifier() for part in place.split(".")) and not place.endswith(".py")
    if not (colon and function and is_module):
        raise XrefError(f"{place or target}: no such file or folder")
    # importlib's own search would run each parent package in this process.
    folders, origin = [os.getcwd(), *sys.path], None
    for part in place.split("."):
        spec = PathFinder.find_spec(part, folders)
        folders = list(spec.submodule_search_locations or ()) if spec else []
        origin = spec.origin if spec else None
    if not (origin and origin.endswith(".py")):
        raise XrefError(f"no Python module {place!r} is here or installed")
    return Path(origin), function, place


def scripts_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise XrefError(f"{error.filename}: {error.strerror}")

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        hidden = (".", "__pycache__", "site-packages")
        folders[:] = [name for name in folders if not name.startswith(hidden)]
        found += [Path(parent, name) for name in files if name.endswith(".py")]
    # A link that leads nowhere is a script that cannot be read. An editor's lock is such a link.
    return sorted(f for f in found if f.is_file() or not (f.exists() or f.name.startswith(".")))


def _in_file(file: Path, op: str | None, chosen: bool) -> list[Golden]:
    """`chosen` says that the user named this very file."""
    if not chosen and file.name.startswith(("_", "test_", "conftest")):
        return []
    expected = chosen or file.stem.lower().endswith("golden")
    try:
        source = Source(file)
    except _UNREADABLE as error:
        if chosen and not isinstance(error, SyntaxError):
            raise XrefError(f"{file}: {getattr(error, 'strerror', None) or error}") from None
        expected = expected or (_may_hold_a_golden(file) and not is_among_tests(file))
        return [Golden(GoldenFunction(file, ""), _stem(file))] if expected else []
    if declared := registered(source):
        return declared
    if not chosen and (source.assigned("__input__") or is_among_tests(file)):
        # TTK would never call these functions, whatever their names.
        golden = Golden(GoldenFunction(file, ""), _stem(file), obstacle="it declares no golden")
        return [golden] if expected else []
    if not (expected or source.libraries & _ARRAY_LIBRARIES):
        return []
    if plain := _plain(source, op, expected):
        return plain
    obstacle = "no function's name tells its operator; give FILE:FUNCTION and --op"
    if not source.functions:
        obstacle = "it declares no golden and defines no function"
    if chosen:
        raise XrefError(f"{file}: {obstacle}")
    return [Golden(GoldenFunction(file, ""), _stem(file), obstacle=obstacle)] if expected else []


def _may_hold_a_golden(file: Path) -> bool:
    """By the words of a file that cannot be parsed."""
    try:
        text = file.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return True
    names = [file.stem, *re.findall(r"\bdef\s+(\w+)", text)]
    imported = " ".join(re.findall(r"^\s*(?:import|from)\s.*", text, re.MULTILINE))
    return bool(
        REGISTERS.search(text)
        or _ARRAY_LIBRARIES.intersection(re.findall(r"\w+", imported))
        or any(_GENERIC.fullmatch(name) or _operator_named(name) for name in names)
    )


def _named(file: Path, name: str, op: str | None) -> list[Golden]:
    try:
        source = Source(file)
    except _UNREADABLE:
        return _in_file(file, op, chosen=True)
    declared = [g for g in registered(source) if name in (g.function.name, _owner(g.function))]
    if declared:
        return declared
    may_import_it = any(known.endswith("*") for known, _ in source.imports)
    if not (may_import_it or is_installed(str(file)) or name.partition(".")[0] in source.words):
        raise unknown(f"function in {file}", name, source.functions)
    op = op or _operator_named(name.rpartition(".")[2]) or _operator_named(_stem(file))
    if op is None:
        raise XrefError(f"the name {name!r} does not tell its operator; give --op")
    return [Golden(GoldenFunction(file, name), op, op=op)]


def _owner(function: GoldenFunction) -> str:
    return function.name.partition(".")[0]


def _plain(source: Source, op: str | None, expected: bool) -> list[Golden]:
    """The undeclared functions that are goldens, by their names or by the user's word."""
    functions = {
        name: node
        for name, node in source.functions.items()
        if not name.startswith("_")
        and (node.args.args or node.args.posonlyargs or node.args.vararg)
    }
    used = {
        node.id
        for name, function in functions.items()
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != name
    }
    told = {name: _operator_named(name) for name in functions}
    # One that another calls is a helper, unless its name says otherwise.
    outer = [name for name in functions if name not in used or _GENERIC.fullmatch(name)]
    chosen = {name: told[name] for name in outer if told[name]}
    if op:
        chosen = {name: op for name in functions if told[name] == op}
    if not chosen and (op := op or _operator_named(_stem(source.file))):
        marked = [name for name in outer if _GENERIC.fullmatch(name)]
        candidates = marked or (outer if expected else [])
        chosen = {candidates[0]: op} if len(candidates) == 1 else {}
    return [
        Golden(GoldenFunction(source.file, name), op, op=op) for name, op in chosen.items() if op
    ]


def _stem(file: Path) -> str:
    """What a script's place calls it: its own name, or its operator's folder for `golden.py`."""
    if file.stem.lower() != "golden":
        return file.stem
    folders = file.absolute().parent.parts
    return folders[-2 - folders[::-1].index("tests")] if "tests" in folders[-4:] else folders[-1]


def _operator_named(name: str) -> str | None:
    for spelling in (name, _AFFIXES.sub("", name)):
        with suppress(XrefError):
            return catalogue.find(spelling).name
    return None


def _with_imports(golden: Golden, scripts: Sequence[Path]) -> Golden:
    """With the libraries and the first hazard in its files, and in the modules that they import."""
    others = (golden.make_inputs, golden.sibling)
    pending = [golden.file, *(other.file for other in others if other)]
    libraries: set[str] = set()
    pending += [
        golden.file.parents[n] / "__init__.py" for n in range((golden.module or "").count("."))
    ]
    seen = set()
    while pending:
        file = pending.pop(0)
        if file.resolve() in seen or (golden.module and is_installed(str(file))):
            continue
        seen.add(file.resolve())
        with suppress(*_UNREADABLE):
            source = Source(file)
            libraries |= source.libraries
            if hazard := source.hazard():
                return replace(golden, hazard=hazard, libraries=frozenset(libraries))
            pending += _local_modules(source, scripts)
    return replace(golden, libraries=frozenset(libraries))


def _local_modules(source: Source, scripts: Sequence[Path]) -> Iterator[Path]:
    folders = [source.file.parent, Path()]
    if source.edits_import_path:
        folders += [*source.file.absolute().parents, *source.named_folders]
        # A module may lie in any folder of the project, alone or in its package.
        named = (script for script in scripts if script.stem in source.modules)
        folders += {folder for script in named for folder in script.parents[:3]}
    for name in {name for name, _ in source.imports}:
        dots = len(name) - len(name.lstrip("."))
        parts = name.lstrip(".").split(".")
        if not dots and parts[0] in _NOT_THE_PROJECTS:
            continue
        for folder in source.file.absolute().parents[dots - 1 : dots] if dots else folders:
            for depth in range(1, len(parts) + 1):
                stem = folder.joinpath(*parts[:depth])
                yield from filter(os.path.isfile, (Path(f"{stem}.py"), stem / "__init__.py"))
