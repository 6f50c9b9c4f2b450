"""The dtypes and cases that a golden is tried on, and how much each is held against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from xref.base import dtypes
from xref.commands.audit.excuses import Excuse
from xref.commands.audit.grading import EXTREME_FLOATS, LARGE_INTEGERS, Extremes
from xref.engine import Target, materialise
from xref.engine.golden.calling import CallingConvention
from xref.engine.golden.source import Source
from xref.records.case import Case, Input
from xref.spec import Operator
from xref.spec.cases import Generated, example, usual_dtype
from xref.spec.sample import Sort
from xref.spec.signature import Role
from xref.ttk.audit.support import Support

# Enough for a half-precision sum to stall, and too few for a float32 one to drift.
MOST_ELEMENTS = 12_000
_MOST_CASES = 120
_FEW_CASES = 3
_PAST_FLOAT16 = 70_000
_ON_REQUEST = (*dtypes.SMALL_FLOATS, *dtypes.RARE)
_STAPLES = ("float32", "float16", "bfloat16", "float64", "int32", "int64", "bool")


@dataclass(frozen=True)
class DtypeRequirement:
    dtype: str
    # Why a refusal, or a wrong value, is only a note. None where it is a defect.
    may_refuse: Excuse | None = None
    may_err: Excuse | None = None
    stated: bool = True  # the user or a file says so; it is not only xref's presumption
    briefly: bool = False
    is_users_case: bool = False

    @property
    def extremes(self) -> Extremes:
        # A golden that was written for floats takes integers through them, and is none the worse.
        is_presumed = self.dtype in dtypes.INTEGERS and self.may_refuse and not self.stated
        return LARGE_INTEGERS if is_presumed else EXTREME_FLOATS


def requirements_of(
    convention: CallingConvention,
    source: Source,
    support: Support,
    asked: Sequence[str] | None,
    target: Target,
) -> list[DtypeRequirement]:
    op, known = convention.op, convention.dtypes
    defined = support.defined(convention.data_positions)
    tested = support.tested(convention.data_positions[0]) if convention.data_positions else []
    wanted, named = [], source.words_outside_tables
    for dtype in known:
        if dtype in (asked if asked is not None else tested or defined):
            wanted.append(DtypeRequirement(dtype))
        elif asked is None and dtype in defined:
            wanted.append(
                DtypeRequirement(
                    dtype, may_refuse=None if dtype in named else Excuse.NOT_IN_ITS_CSV
                )
            )
        elif asked is not None or defined or dtype in _ON_REQUEST or dtype not in dtypes.ALL:
            continue
        elif _becomes_float(op, dtype):
            continue  # a golden for floats has no reason to think of these
        elif tested:
            wanted += (
                [
                    DtypeRequirement(
                        dtype, Excuse.NOT_IN_ITS_CSV, Excuse.NOT_IN_ITS_CSV, stated=False
                    )
                ]
                if dtype in _STAPLES
                else []
            )
        else:
            excuse = Excuse.NOT_REQUIRED
            claimed = dtype == usual_dtype(op) or (dtype in dtypes.FLOATS and dtype in named)
            may_err = None if dtype in _STAPLES else excuse
            wanted.append(
                DtypeRequirement(dtype, None if claimed else excuse, may_err, stated=False)
            )
    tried = {each.dtype for each in wanted}
    promoted = {dtypes.widened(dtype) for dtype in tried & set(dtypes.FLOATS)} - tried
    excuse = Excuse.ONLY_IN_PROMOTE_MODE
    wanted += [
        DtypeRequirement(d, excuse, excuse, stated=False, briefly=True)
        for d in known
        if d in promoted
    ]
    if target.dtypes is None:
        return wanted
    tried = {each.dtype for each in wanted}
    if asked is None:  # so that there is something for the target to forbid
        wanted += [
            DtypeRequirement(dtype) for dtype in _STAPLES if dtype in known and dtype not in tried
        ]
    return [each if each.dtype in target.dtypes else replace(each, briefly=True) for each in wanted]


def _becomes_float(op: Operator, dtype: str) -> bool:
    return (
        dtype not in dtypes.INEXACT
        and materialise(example(op, dtype)).typing().working in dtypes.INEXACT
    )


def cases_for(
    convention: CallingConvention, requirement: DtypeRequirement, with_invalid: bool
) -> list[Generated]:
    cases = (
        made
        for made in convention.cases(requirement.dtype)
        if sum(tensor.size for tensor in made.case.tensors()) <= MOST_ELEMENTS
        if with_invalid or made.sort is not Sort.INVALID
    )
    if requirement.briefly:
        return list(islice(cases, _FEW_CASES))
    listed = list(cases)
    ordinary = [made for made in listed if made.sort is Sort.ORDINARY]
    others = [made for made in listed if made.sort is not Sort.ORDINARY]
    others = others[:: 1 + len(others) // _MOST_CASES]
    more = (
        made
        for kind in (_partial_results, _past_float16)
        for made in kind(convention.op, requirement.dtype, ordinary)
    )
    return [*ordinary, *others, *more]


def _past_float16(op: Operator, dtype: str, ordinary: Sequence[Generated]) -> Iterator[Generated]:
    """A mean of more elements than float16 can count."""
    if dtype != "float16" or not (op.name == "mean" or "reduction" in op.signature.attributes):
        return
    for case in (made.case for made in ordinary):
        attrs, tensors = op.signature.with_defaults(case.attrs), list(case.tensors())
        shapes = {tensor.shape for tensor in tensors} - {()}
        is_plain = len(shapes) == 1 and all(t.dtype == dtype for t in tensors)
        if is_plain and attrs.get("reduction", "mean") == "mean" and not attrs.get("axis"):
            # The gradient is large, so that its share for each element is a normal number.
            inputs = tuple(
                Input((_PAST_FLOAT16,), dtype, range=(0.25, 0.75))
                if t.shape
                else Input((), dtype, fill=1024)
                for t in tensors
            )
            label = f"{_PAST_FLOAT16} elements"
            yield Generated(
                replace(case, inputs=inputs, name=f"{dtype}: {label}"), Sort.EDGE, label
            )
            return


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
