"""What a golden must support, by the files beside it: CSVs and its operator's definition."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from xref.base import dtypes
from xref.engine.golden.calling import GoldenCall, arrays_in
from xref.engine.golden.script import PLAIN, Golden
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.ops.catalogue import spelling_key
from xref.spec.problem import Problem
from xref.ttk import Row, lookup, read_rows
from xref.ttk.audit.definitions import ApiParameter, Definition, api_parameters, definition_in
from xref.ttk.audit.registration import Level
from xref.ttk.context import tensors_in
from xref.ttk.layouts import is_tiled


@dataclass(frozen=True)
class Support:
    rows: Sequence[Row] = ()
    definition: Definition | None = None
    in_repository: bool = False  # it lies in an operator's folder, beside that operator's source
    header: Sequence[ApiParameter] | None = None  # of an aclnn function

    @property
    def works_in_place(self) -> bool:
        """CANN gives an output the name of the input whose memory it takes."""
        return bool(self.definition and self.definition.inputs.keys() & self.definition.outputs)

    def lacks_layout_in(self, message: str) -> bool:
        """Whether a refusal asks for a tiled layout that the operator is not defined for."""
        formats = self.definition.formats if self.definition else set()
        asked = set(filter(is_tiled, re.findall(r"\w+", message)))
        return bool(asked and formats) and asked.isdisjoint(formats)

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
        if problem.data() and given[0].dtype != problem.data()[0].dtype:  # indices come first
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
        definition_in(file, golden.name) for file in sources if golden.level == Level.KERNEL
    )
    header = None
    if tests and golden.level == Level.ACLNN:
        header = api_parameters(tests.parent, golden.name)
    return Support(rows, next(filter(None, definitions), None), bool(sources), header)


def _rows(file: Path) -> Sequence[Row]:
    with suppress(XrefError, OSError):  # tables of other tools lie there too
        return _rows_with(file, file.read_bytes())
    return ()


@lru_cache(maxsize=16)
def _rows_with(file: Path, content: bytes) -> Sequence[Row]:
    """An operator's goldens at the three levels share their tables."""
    return [row for row in read_rows(file) if isinstance(row, Row) and row.enabled]


def _is_for(row: Row, golden: Golden) -> bool:
    if golden.level != PLAIN:
        level = Level.KERNEL if row.is_kernel else row.dialect
        return level == golden.level and spelling_key(row.op) == spelling_key(golden.name)
    with suppress(XrefError):
        return any(kernel.op == golden.op for kernel in lookup(row.op))
    with suppress(XrefError):
        return catalogue.function(row.op).op.name == golden.op
    return False
