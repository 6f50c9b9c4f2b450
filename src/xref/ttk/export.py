"""A golden bundle as TTK reads it: one row of a kernel table that names the `.bin` files."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from xref.base.arrays import Array
from xref.errors import Invalid, Unmapped
from xref.judge import Judge
from xref.numerics.rounding import convert
from xref.records.literals import scalars_of
from xref.records.result import Status
from xref.spec.problem import Problem
from xref.ttk.call import Call, calls_for
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.dtypes import dtype_named
from xref.ttk.kernel import Kernel
from xref.ttk.table import kernels_for

TABLE = "ttk.csv"
OWN_FILES = (TABLE, "ttk_*.bin")
TENSOR_FILE = re.compile(r"ttk_(input|golden)_\d+\.bin")
_LONGEST_NAME = 60  # characters of up to 3 bytes, and TTK's suffix, in a file name's 255


@dataclass(frozen=True)
class Export:
    """What a bundle of raw files gains."""

    manifest: dict[str, str]  # its operator and table, or the reason why it has none
    texts: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)  # beyond the bundle's own, by stem


def export(
    name: str,
    problem: Problem,
    bundled: dict[str, Array],
    golden: Sequence[Array],
    folder: Path,
    precision: str,
    kernel: Kernel | None = None,
    declared: Sequence[str | None] = (),
) -> Export:
    """A row for `kernel`, or else for the first of CANN's that fits.

    The outputs of `kernel` keep the dtypes that the case's own row has `declared`.
    """
    if problem.op.graph:
        return Export({"reason": "TTK's rows name CANN's operators, and this is a function"})
    if precision != "output":
        return Export({"reason": "TTK reads a raw golden in the output's own dtype"})
    try:
        kernels = [kernel] if kernel else kernels_for(problem.op.name)
        call, answer = _first_call(problem, kernels, golden)
        return _row(name, call, answer, bundled, folder, declared if kernel else ())
    except Unmapped as reason:
        return Export({"reason": str(reason)})


def _row(
    name: str,
    call: Call,
    answer: Sequence[Array],
    bundled: dict[str, Array],
    folder: Path,
    declared: Sequence[str | None],
) -> Export:
    name = _plain(name)
    keywords = call.keywords(name)
    given = iter(declared)  # an index's width, for one, is the row's to choose
    output_dtypes = each_tensor(keywords["output_dtypes"], lambda own: next(given, None) or own)
    outputs = list(map(convert, call.returned(answer), map(dtype_named, tensors_in(output_dtypes))))
    extra: dict[str, Array] = {}

    def files(prefix: str, arrays: Sequence[Array | None]) -> tuple[str | None, ...]:
        def stored(number: int, array: Array) -> str:
            stem = next((n for n, known in bundled.items() if _same_bytes(known, array)), None)
            if stem is None:
                extra[stem := f"ttk_{prefix}_{number}"] = array
            return str(folder.resolve() / f"{stem}.bin")

        return tuple(None if array is None else stored(n, array) for n, array in enumerate(arrays))

    constants = {
        slot.name: np.array(scalars_of(array), object).reshape(array.shape).tolist()
        for slot, array in zip(call.kernel.slots, call.inputs, strict=True)
        if slot.constant and isinstance(array, np.ndarray)
    }
    cells: dict[str, Any] = {
        "testcase_name": name,
        "op_name": call.kernel.name,
        "input_shapes": each_tensor(call.inputs, np.shape),
        "input_dtypes": keywords["input_dtypes"],
        "input_formats": keywords["input_formats"],
        "output_shapes": keywords["output_ori_shapes"],
        "output_dtypes": output_dtypes,
        "output_formats": keywords["output_formats"],
        "attributes": {**call.attrs, **constants},
        "manual_input_binaries": files("input", tensors_in(call.inputs)),
        "manual_golden_binaries": files("golden", outputs),
    }
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cells, cells.values()])
    return Export({"op": call.kernel.name, "table": TABLE}, {TABLE: text.getvalue()}, extra)


def _plain(name: str) -> str:
    """A name that is no formula to a spreadsheet, and that TTK can put into its files' names."""
    return re.sub(r"^[.-]|[^\w.-]", "_", name)[:_LONGEST_NAME]


def _first_call(
    problem: Problem, kernels: Sequence[Kernel], golden: Sequence[Array]
) -> tuple[Call, list[Array]]:
    """A call that means this problem, and its outputs."""
    objections = []
    for kernel in kernels:
        try:
            call = calls_for(kernel, problem)[0]
            answer = _answer(call, problem, golden)
            call.returned(answer)
        except (Unmapped, Invalid) as error:
            objections.append(str(error))
        else:
            return call, answer
    raise Unmapped(
        next(iter(objections), f"no operator of CANN's is known to be {problem.op.name}")
    )


def _answer(call: Call, problem: Problem, golden: Sequence[Array]) -> list[Array]:
    exact = [output.array for output in call.expectation.outputs]
    pairs = list(zip(golden, exact, strict=False))
    if all(array.size == want.size for array, want in pairs):
        given = [convert(array, want.dtype.name).reshape(want.shape) for array, want in pairs]
        if Judge(call.expectation).verdict(given).status is Status.OK:
            return given
    # A constant that CANN holds in a tensor is rounded, which the golden has not seen.
    for name, ours in problem.attrs.items():
        theirs = call.problem.attrs[name]
        are_floats = isinstance(ours, float) and isinstance(theirs, float)
        if ours != theirs and not (are_floats and math.isclose(ours, theirs, rel_tol=2**-8)):
            raise Unmapped(f"{call.kernel.name} has no attributes that say this")
    return exact


def _same_bytes(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.size == b.size and a.tobytes() == b.tobytes()
