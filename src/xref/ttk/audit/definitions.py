"""What an operator's own source declares: its `*_def.cpp`, and its aclnn functions' headers."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from xref.errors import XrefError
from xref.ops.catalogue import spelling_key
from xref.spec.signature import REQUIRED
from xref.ttk.dtypes import dtype_named

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PORT = re.compile(r'\b(Input|Output)\(\s*("?\w+"?)\s*\)([^;]*);')
_ATTRIBUTE = re.compile(r'\bAttr\(\s*"(\w+)"\s*\)([^;]*);')
_DEFAULT = re.compile(r"\.\s*(?:Bool|Float|Int|String|List\w+)\s*\((.*)\)", re.DOTALL)
_DTYPES = re.compile(r"\.\s*DataType(?:List)?\s*\(([^)]*)\)")
_FORMATS = re.compile(r"\.\s*Format(?:List)?\s*\(([^)]*)\)")


@dataclass(frozen=True)
class Definition:
    """The dtypes of each input and output, by name."""

    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)  # each with its default, if known
    optional: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)
    formats: set[str] = field(default_factory=set)  # of any input

    @property
    def first_input(self) -> list[str]:
        return next(iter(self.inputs.values()), [])

    def converts(self, source: str, result: str) -> bool:
        """Whether the first input may be of one dtype while the first output is of another."""
        sources, results = self.first_input, next(iter(self.outputs.values()), [])
        if len(sources) == len(results):  # the lists go column by column
            return not sources or (source, result) in zip(sources, results, strict=True)
        return not results or result in results


@dataclass(frozen=True)
class ApiParameter:
    name: str
    kind: Literal["input", "output", "scalar", "array", "value"]

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("input", "output")


def definition_in(file: Path, name: str) -> Definition | None:
    """None unless the file defines the operator of this name."""
    text = _code_in(file)
    classes = re.findall(r"class\s+(\w+)\s*:\s*public\s+OpDef", text)
    known = [*classes, file.stem.removesuffix("_def")]
    if not text or spelling_key(name) not in map(spelling_key, known):
        return None
    definition = Definition()
    for match in _PORT.finditer(text):
        side, settings = match[1], match[3]
        ports = definition.inputs if side == "Input" else definition.outputs
        for port in _names(match[2], text[: match.start()]):
            # A port comes again for each chip that has dtypes of its own.
            listed = _listed(_DTYPES, "DT_", settings, text)
            ports.setdefault(port, []).extend(map(_dtype_named, listed))
            if side == "Input":
                definition.optional.update([port] * ("OPTIONAL" in settings))
                definition.lists.update([port] * ("DYNAMIC" in settings))
                formats = _listed(_FORMATS, "FORMAT_", settings, text)
                definition.formats.update(each.removeprefix("FORMAT_") for each in formats)
    for attribute, settings in _ATTRIBUTE.findall(text):
        definition.attributes[attribute] = _default(settings)
    return definition


def _code_in(file: Path) -> str:
    try:
        return _COMMENT.sub("", file.read_text(errors="replace"))
    except OSError:
        return ""


def _names(written: str, before: str) -> list[str]:
    """A port's name, or those of the list that a loop declares."""
    if written.startswith('"'):
        return [written.strip('"')]
    lists = re.findall(r'\{\s*("\w+"[^{}]*)\}', before)
    return re.findall(r'"(\w+)"', lists[-1]) if lists else []


def _listed(setting: re.Pattern[str], prefix: str, settings: str, text: str) -> list[str]:
    """The constants of a braced list, or of the variable that holds one."""
    expression = found[1] if (found := setting.search(settings)) else ""
    if not re.search(rf"\b{prefix}", expression) and (names := re.findall(r"\w+", expression)):
        held = re.search(rf"\b{names[-1]}\b[\s\\=]*(?:\[\w*\]\s*=\s*)?\{{([^}}]*)\}}", text)
        expression = held[1] if held else ""
    return re.findall(rf"\b{prefix}\w+", expression)


def _dtype_named(token: str) -> str:
    with suppress(XrefError):
        return dtype_named(token)
    return token


def _default(settings: str) -> Any:
    written = found[1] if (found := _DEFAULT.search(settings)) else ""
    written = re.sub(r"(?<=[\d.])[fFlL]+\b", "", written).replace("{", "[").replace("}", "]")
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.literal_eval(re.sub(r"^(true|false)$", lambda word: word[0].title(), written))
    return REQUIRED


def api_parameters(folder: Path, api: str) -> Sequence[ApiParameter] | None:
    """Those of an aclnn function, from a header in its operator's folder."""
    declaration = re.compile(rf"\b{re.escape(api)}GetWorkspaceSize\s*\(([^)]*)\)")
    for file in sorted(folder.rglob("aclnn*.h")):
        if found := declaration.search(_code_in(file)):
            parameters = list(_parameters(found[1].split(",")[:-2]))  # less workspace and executor
            tensors = [n for n, parameter in enumerate(parameters) if parameter.is_tensor]
            has_output = "Inplace" in api or any(p.kind == "output" for p in parameters)
            for last in () if has_output else tensors[-1:]:  # as TTK takes it, though it is const
                parameters[last] = ApiParameter(parameters[last].name, "output")
            return parameters
    return None


def _parameters(declared: Sequence[str]) -> Iterator[ApiParameter]:
    for written in declared:
        name = re.findall(r"\w+", f"unnamed {written}")[-1]
        if "aclTensor" in written:
            is_written = "const" not in written and not name.endswith("Ref")
            is_named = re.fullmatch(r"out|output|(?!grad)\w+Out(Optional)?", name)
            yield ApiParameter(name, "output" if is_written or is_named else "input")
        elif re.search(r"aclScalar\b", written):
            yield ApiParameter(name, "scalar")
        else:
            yield ApiParameter(name, "array" if "Array" in written else "value")
