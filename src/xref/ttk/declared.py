"""The outputs that a row declares, against those that its operator gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from operator import mul

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine import materialise
from xref.errors import Invalid, XrefError
from xref.oracle import expect
from xref.records.out_dtype import OutDtype
from xref.spec import Operator
from xref.spec.cases import example
from xref.ttk.context import tensors_in
from xref.ttk.kernel import Kernel
from xref.ttk.row import Row

_SORTS = (dtypes.FLOATS, dtypes.COMPLEX, dtypes.INTEGERS)
# Their sizes depend on the data, so a row declares only the room for them.
_SIZED_BY_DATA = (
    "argwhere",
    "bincount",
    "masked_select",
    "nonzero",
    "segment_",
    "sparse_segment_",
    "unique_",
)


def declared_dtypes(row: Row) -> list[str | None]:
    return [tensor.dtype if tensor else None for tensor in tensors_in(row.outputs)]


def out_dtype_for(
    op: Operator,
    kernel: Kernel | None,
    data: Sequence[str],
    declared: Sequence[str | None],
    *,
    only_wider: bool = False,
) -> OutDtype:
    """What makes the operator give the declared outputs, from data of these dtypes.

    An index or a truth value keeps its dtype, and floats and integers never stand for each other.
    """
    if not data or (set(declared) <= {None, dtypes.promote(data)} and not op.works_in):
        return None
    own, asked = _own_dtypes(op, dtypes.promote(data)), dict[int, str]()
    order = (kernel and kernel.outputs) or range(len(declared))
    for number, theirs in zip(order, declared, strict=False) if own else ():
        if number is None or theirs is None:
            continue
        ours = own[min(number, len(own) - 1)]  # a list may be longer than in the example
        if ours is None or not any({ours, theirs} <= set(sort) for sort in _SORTS):
            continue
        if dtypes.bits_of(theirs) > dtypes.bits_of(ours) if only_wider else theirs != ours:
            asked[number] = theirs
    if len(own) == len(declared) == 1:
        return asked.get(0)
    return tuple(map(asked.get, range(max(asked) + 1))) if asked else None


@cache
def _own_dtypes(op: Operator, dtype: str) -> list[str | None]:
    """Those of an example's outputs, as the row's own may be large. None stands for an index."""
    try:
        problem = replace(materialise(example(op, dtype)), op=op)
        outputs = expect(problem, lazily=True).outputs
    except (Invalid, XrefError):
        return []
    return [None if output.is_index else output.dtype.name for output in outputs]


def check_shapes(row: Row, kernel: Kernel | None, op: str, answers: Sequence[Array]) -> None:
    order = (kernel and kernel.outputs) or range(len(answers))
    for place, (number, tensor) in enumerate(zip(order, tensors_in(row.outputs), strict=False)):
        if number is None or not (tensor and tensor.shape_is_known):
            continue
        shape = answers[number].shape
        if not (_stands_for(tensor.shape, shape) or op.startswith(_SIZED_BY_DATA)):
            raise XrefError(
                f"the row declares output {place} as {list(tensor.shape)}, "
                f"where {row.op} gives {list(shape)}"
            )


def _stands_for(declared: Sequence[int], shape: Sequence[int]) -> bool:
    """TTK compares flat data, so a row may join axes, and add or drop those of size 1."""
    theirs, ours = ([*accumulate(sizes, mul, initial=1)] for sizes in (declared, shape))
    return theirs[-1] == ours[-1] and (set(theirs) <= set(ours) or ours[-1] == 0)
