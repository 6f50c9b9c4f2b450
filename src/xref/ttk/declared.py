"""The outputs that a row declares, against those that its operator gives."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul

from xref.base.arrays import Array
from xref.errors import XrefError
from xref.ttk.context import tensors_in
from xref.ttk.kernel import Kernel
from xref.ttk.row import Row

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
