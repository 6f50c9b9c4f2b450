"""A golden bundle as TTK reads it: one row of a kernel table that names the `.bin` files."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xref.diff import Judge
from xref.errors import Invalid
from xref.model.literals import scalars_of
from xref.model.result import Status
from xref.numerics.rounding import Array, convert
from xref.spec.problem import Problem
from xref.ttk.call import Call, calls_for
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.kernel import Kernel, Unmapped

TABLE = "ttk.csv"


@dataclass(frozen=True)
class Export:
    op: str
    table: str
    arrays: dict[str, Array]  # the files that the bundle's own do not cover, without their suffix


def export(
    name: str,
    problem: Problem,
    kernels: Sequence[Kernel],
    bundled: dict[str, Array],
    golden: Sequence[Array],
    folder: Path,
) -> Export:
    """Raises `Unmapped` if none of the kernels can be given this problem."""
    call = _first_call(problem, kernels)
    exact = [output.array for output in call.expectation.outputs]
    given = [convert(array, want.dtype.name) for array, want in zip(golden, exact, strict=False)]
    given = [array.reshape(want.shape) for array, want in zip(given, exact, strict=True)]
    # A constant that CANN holds in a tensor is rounded, which the golden may not have seen.
    holds = Judge(call.expectation).verdict(given).status is Status.OK
    keywords = call.keywords(name)
    declared = tensors_in(keywords["output_dtypes"])
    outputs = list(map(convert, call.returned(given if holds else exact), declared))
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
        "output_dtypes": keywords["output_dtypes"],
        "output_formats": keywords["output_formats"],
        "attributes": {**call.attrs, **constants},
        "manual_input_binaries": files("input", tensors_in(call.inputs)),
        "manual_golden_binaries": files("golden", outputs),
    }
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cells, cells.values()])
    return Export(call.kernel.name, text.getvalue(), extra)


def _first_call(problem: Problem, kernels: Sequence[Kernel]) -> Call:
    objection = f"no operator of CANN's is known to be {problem.op.name}"
    for kernel in kernels:
        try:
            call = calls_for(kernel, problem)[0]
            call.returned([output.array for output in call.expectation.outputs])
        except (Unmapped, Invalid) as error:
            objection = str(error)
        else:
            return call
    raise Unmapped(objection)


def _same_bytes(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.size == b.size and a.tobytes() == b.tobytes()
