"""What a golden must support, by the files beside it: CSVs and its operator's definition."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xref.base import dtypes
from xref.engine.golden.calling import GoldenCall, arrays_in
from xref.engine.golden.script import PLAIN, Golden
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.ops.catalogue import spelling_key
from xref.spec.problem import Problem
from xref.ttk import Row, lookup, read_rows
from xref.ttk.audit.registration import Level
from xref.ttk.context import tensors_in
from xref.ttk.dtypes import dtype_named

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PORT = re.compile(r'\b(Input|Output)\(\s*"(\w+)"\s*\)([^;]*);')
_DTYPES = re.compile(r"\.\s*DataType(?:List)?\s*\(([^)]*)\)")


@dataclass(frozen=True)
class Definition:
    """The dtypes of each input and output, by name, from CANN's `*_def.cpp`."""

    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]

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
class Support:
    rows: Sequence[Row] = ()
    definition: Definition | None = None
    in_repository: bool = False  # it lies in an operator's folder, beside that operator's source

    @property
    def works_in_place(self) -> bool:
        """CANN gives an output the name of the input whose memory it takes."""
        return bool(self.definition and self.definition.inputs.keys() & self.definition.outputs)

    def allows_conversion(self, problem: Problem, source: str) -> bool:
        """Whether the definition has the dtype that an attribute asks for, if one does."""
        result = problem.attrs.get("dtype")
        if not (self.definition and result and problem.data()):
            return True
        return self.definition.converts(source, result)

    def check_result_dtype(self, problem: Problem, call: GoldenCall) -> None:
        """Raises `Unmapped` if the device's integers are of another width, and wrap elsewhere."""
        outputs = call.task.expectation.outputs if call.task.expectation else []
        if not self.definition or problem.attrs.get("dtype"):
            return
        if len(outputs) != 1 or outputs[0].is_index or not (given := arrays_in(call.arguments)):
            return
        source, result = given[0].dtype.name, outputs[0].array.dtype.name
        is_defined = source in self.definition.first_input and result in dtypes.INTEGERS
        if is_defined and not self.definition.converts(source, result):
            raise Unmapped("its definition gives the result another dtype")

    def defined(self, positions: Sequence[int]) -> list[str]:
        """The dtypes that the definition allows for all the inputs at these positions."""
        inputs = list(self.definition.inputs.values()) if self.definition else []
        lists = [inputs[n] for n in positions if n < len(inputs) and inputs[n]]
        return [
            name
            for name in dict.fromkeys(lists[0] if lists else ())
            if all(name in each for each in lists)
        ]

    def tested(self, position: int) -> list[str]:
        """The dtypes that the rows give the input at this position."""
        given = (tensors_in(row.inputs[position : position + 1]) for row in self.rows)
        return list(dict.fromkeys(t.dtype for tensors in given for t in tensors if t))


def support_of(golden: Golden) -> Support:
    folder = golden.file.absolute().parent
    tests = next((f for f in [folder, *folder.parents[:3]] if f.name == "tests"), None)
    beside = {
        *folder.glob("*.csv"),
        *folder.glob("*.xlsx"),
        *(tests.rglob("*.csv") if tests else ()),
    }
    rows = [row for file in sorted(beside) for row in _rows(file) if _is_for(row, golden)]
    sources = sorted((tests.parent / "op_host").glob("*_def.cpp")) if tests else []
    definitions = (
        _definition(file, golden.name) for file in sources if golden.level == Level.KERNEL
    )
    return Support(rows, next(filter(None, definitions), None), bool(sources))


def _rows(file: Path) -> Iterator[Row]:
    with suppress(XrefError, OSError):  # tables of other tools lie there too
        yield from (row for row in read_rows(file) if isinstance(row, Row) and row.enabled)


def _is_for(row: Row, golden: Golden) -> bool:
    if golden.level != PLAIN:
        level = Level.KERNEL if row.is_kernel else row.dialect
        return level == golden.level and spelling_key(row.op) == spelling_key(golden.name)
    with suppress(XrefError):
        return any(kernel.op == golden.op for kernel in lookup(row.op))
    with suppress(XrefError):
        return catalogue.function(row.op).op.name == golden.op
    return False


def _definition(file: Path, name: str) -> Definition | None:
    try:
        text = _COMMENT.sub("", file.read_text(errors="replace"))
    except OSError:
        return None
    classes = re.findall(r"class\s+(\w+)\s*:\s*public\s+OpDef", text)
    if spelling_key(name) not in map(spelling_key, [*classes, file.stem.removesuffix("_def")]):
        return None
    definition = Definition({}, {})
    for side, port, settings in _PORT.findall(text):
        ports = definition.inputs if side == "Input" else definition.outputs
        listed = _DTYPES.search(settings)
        # A port comes again for each chip that has dtypes of its own.
        ports.setdefault(port, []).extend(_dtypes_in(listed[1], text) if listed else [])
    return definition


def _dtypes_in(expression: str, text: str) -> list[str]:
    """The dtypes of a braced list, or of the constant that holds one."""
    if "DT_" not in expression and (names := re.findall(r"\w+", expression)):
        held = re.search(rf"\b{names[-1]}\b[\s\\=]*(?:\[\w*\]\s*=\s*)?\{{([^}}]*)\}}", text)
        expression = held[1] if held else ""
    return [_named(token) for token in re.findall(r"\bDT_\w+", expression)]


def _named(token: str) -> str:
    with suppress(XrefError):
        return dtype_named(token)
    return token
