"""The dtypes and cases that a golden is tried on, and how much each is held against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from xref.base import dtypes
from xref.commands.audit import complex32
from xref.commands.audit.dialects import Dialect, KernelDialect
from xref.commands.audit.grading import EXTREME_FLOATS, LARGE_INTEGERS, Extremes
from xref.commands.audit.source import Source
from xref.commands.audit.support import Support
from xref.engine import Target, materialise
from xref.records.case import Case, Input
from xref.spec import Operator
from xref.spec.cases import Generated, example, generate, usual_dtype
from xref.spec.sample import Sort
from xref.spec.signature import Role

# Enough for a half-precision sum to stall, and too few for a float32 one to drift.
MOST_ELEMENTS = 12_000
_MOST_CASES = 120
_FEW_CASES = 3
_UNTESTED = "its CSV does not have this dtype"
_STAPLES = ("float32", "float16", "bfloat16", "float64", "int32", "int64", "bool")


@dataclass(frozen=True)
class Duty:
    dtype: str
    # Why a refusal, or a wrong value, is only a note. None where it is a defect.
    may_refuse: str | None = None
    may_err: str | None = None
    stated: bool = True  # the user or a file says so; it is not only xref's presumption
    briefly: bool = False
    is_users_case: bool = False

    @property
    def extremes(self) -> Extremes:
        # A golden that was written for floats takes integers through them, and is none the worse.
        is_presumed = self.dtype in dtypes.INTEGERS and self.may_refuse and not self.stated
        return LARGE_INTEGERS if is_presumed else EXTREME_FLOATS


def duties_of(
    dialect: Dialect, source: Source, support: Support, asked: Sequence[str] | None, target: Target
) -> list[Duty]:
    op = dialect.op
    known = list(dialect.dtypes)
    keeps_dtype = "dtype" not in op.signature.attributes
    if (
        isinstance(dialect, KernelDialect)
        and op.elementwise
        and keeps_dtype
        and "complex64" in known
    ):
        known.append(complex32.NAME)
    defined = support.defined(dialect.data_positions)
    tested = support.tested(dialect.data_positions[0]) if dialect.data_positions else []
    duties = []
    for dtype in known:
        if dtype in (asked if asked is not None else tested or defined):
            duties.append(Duty(dtype))
        elif asked is None and dtype in defined:
            duties.append(Duty(dtype, may_refuse=None if dtype in source.words else _UNTESTED))
        elif asked is not None or defined or dtype in (*dtypes.FLOAT8, complex32.NAME):
            continue
        elif _becomes_float(op, dtype):
            continue  # a golden for floats has no reason to think of these
        elif tested:
            duties += [Duty(dtype, _UNTESTED, _UNTESTED, stated=False)] if dtype in _STAPLES else []
        else:
            excuse = "nothing says that it must support this dtype"
            claimed = dtype == usual_dtype(op) or (dtype in dtypes.FLOATS and dtype in source.words)
            may_err = None if dtype in _STAPLES else excuse
            duties.append(Duty(dtype, None if claimed else excuse, may_err, stated=False))
    tried = {duty.dtype for duty in duties}
    promoted = {dtypes.widened(dtype) for dtype in tried & set(dtypes.FLOATS)} - tried
    excuse = "only Promote mode passes it this dtype"
    duties += [Duty(d, excuse, excuse, stated=False, briefly=True) for d in known if d in promoted]
    if target.dtypes is None:
        return duties
    tried = {duty.dtype for duty in duties}
    if asked is None:  # so that there is something for the target to forbid
        duties += [Duty(dtype) for dtype in _STAPLES if dtype in known and dtype not in tried]
    return [duty if duty.dtype in target.dtypes else replace(duty, briefly=True) for duty in duties]


def _becomes_float(op: Operator, dtype: str) -> bool:
    return (
        dtype not in dtypes.INEXACT
        and materialise(example(op, dtype)).typing().working in dtypes.INEXACT
    )


def cases_for(op: Operator, duty: Duty, with_invalid: bool) -> list[Generated]:
    if duty.dtype == complex32.NAME:
        return [Generated(case, Sort.EDGE, complex32.NAME) for case in complex32.cases_of(op)]
    cases = (
        made
        for made in generate(op, duty.dtype)
        if sum(tensor.size for tensor in made.case.tensors()) <= MOST_ELEMENTS
        if with_invalid or made.sort is not Sort.INVALID
    )
    if duty.briefly:
        return list(islice(cases, _FEW_CASES))
    listed = list(cases)
    ordinary = [made for made in listed if made.sort is Sort.ORDINARY]
    others = [made for made in listed if made.sort is not Sort.ORDINARY]
    others = others[:: 1 + len(others) // _MOST_CASES]
    return [*ordinary, *others, *_partial_results(op, duty.dtype, ordinary)]


def _partial_results(
    op: Operator, dtype: str, ordinary: Sequence[Generated]
) -> Iterator[Generated]:
    """Columns whose running sum or product leaves a 16-bit dtype's range, and comes back."""
    tensors = op.signature.tensors
    along_an_axis = "axis" in op.signature.attributes and len(tensors) == 1
    if dtype != "float16" or not along_an_axis or tensors[0].role is not Role.VALUE:
        return
    bases = [made.case for made in ordinary if made.case.attrs.get("axis") in (0, [0])]
    for base in bases[:1]:
        for partial, column in (("product", (300, 300, 0.001)), ("sum", (4e4, 4e4, -4e4))):
            values = tuple(value for entry in column for value in (entry, 1))
            label = f"a partial {partial} that overflows"
            case = Case(
                op.name, (Input((3, 2), dtype, values),), base.attrs, name=f"{dtype}: {label}"
            )
            yield Generated(case, Sort.EDGE, label)
