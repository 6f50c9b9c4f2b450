"""Operators that choose, compare or renumber elements."""

import math

import numpy as np

from xref.ops.cann import fused, number
from xref.spec import REALS, Array, Codes, Index, Input, Sample, Value, m, require

_SHAPE, _TILED = (5, 12), (2, 3, 1, 2, 16)
_BITS = Input((16,), "uint8", range=(0, 255))
_COUNTED = Input((2, 3), values=(1, 2, 3, 4, 5, 6))


@fused(
    *(Sample(_SHAPE, _BITS, number(keep)) for keep in (0.75, 0.3)),
    *(Sample(_SHAPE, _BITS, number(keep)).edge(f"keep_prob {keep}") for keep in (0, 1)),
)
def drop_out_do_mask(x: Value, mask: Codes, keep_prob: Value) -> Value:
    """x / keep_prob where its bit of the mask is set, and else 0. A byte starts at its low bit.
    With a keep_prob of 0 or 1 the mask is not read."""
    require(
        mask.dtype == np.uint8 and mask.ndim == 1 and 8 * mask.size >= x.size, "mask does not fit"
    )
    require(keep_prob.size == 1, "keep_prob must be one number")
    keep = keep_prob.reshape()
    require((keep >= 0) & (keep <= 1), "keep_prob must be 0 to 1")
    is_set = np.unpackbits(mask, count=x.size, bitorder="little").reshape(x.shape) == 1
    return m.where((is_set | (keep == 1)) & (keep != 0), x / keep, 0)


@fused(
    Sample(_TILED, (2, 4, 1, 2, 16), x1_c1_offset=1, x2_c1_offset=2, c1_len=2),
    Sample(_TILED, _TILED, x1_c1_offset=2, x2_c1_offset=0, c1_len=1),
)
def stride_add(x1: Value, x2: Value, *, x1_c1_offset: int, x2_c1_offset: int, c1_len: int) -> Value:
    """The sum of c1_len tiles of channels from each of two tensors in NC1HWC0."""
    parts = []
    for x, offset in ((x1, x1_c1_offset), (x2, x2_c1_offset)):
        require(x.ndim == 5, "x1 and x2 must have five axes")
        require(0 <= offset < offset + c1_len <= x.shape[1], "the tiles are out of range")
        parts.append(x[:, offset : offset + c1_len])
    require(parts[0].shape == parts[1].shape, "x1 and x2 may differ only in their tiles' number")
    return parts[0] + parts[1]


@fused(
    Sample(_COUNTED, _COUNTED),
    Sample(_COUNTED, Input((2, 3), values=(1, 2, 3, 4, 5, 7))),
    Sample(Input((2, 3), fill=1), Input((3,), fill=1)),
    Sample(_SHAPE, _SHAPE),
    dtypes=REALS,
)
def tensor_equal(input_x: Value, input_y: Value) -> Array:
    """Whether the two have the same shape and equal elements."""
    return np.asarray(input_x.shape == input_y.shape and np.all(input_x == input_y))


@fused(
    *(
        Sample(
            Input((3, 3), "int64", (0, 0, 1, 1, 2, 3, 0, 1, 2)),
            Input((3,), "int64", (2, 3, 4)),
            Input((len(sizes),), "int64", sizes),
        )
        for sizes in ((6, 4), (2, -1, 2), (24,))
    ),
    dtypes=["int64"],
)
def sparse_reshape(indices: Index, shape: Index, new_shape: Index) -> list[Array]:
    """The coordinates of a sparse tensor's elements in a new shape, and that shape without -1."""
    require(shape.ndim == new_shape.ndim == 1 and indices.shape[1:] == shape.shape, "ranks differ")
    require(shape.size and new_shape.size and np.all(shape > 0), "a shape must not be empty")
    require(np.all((indices >= 0) & (indices < shape)), "an index is out of range")
    size, known = math.prod(shape.tolist()), math.prod(n for n in new_shape.tolist() if n != -1)
    require(known > 0 and size < 2**63, "the new shape does not fit")
    sizes = np.where(new_shape == -1, size // known, new_shape)
    fits = np.sum(new_shape < 0) <= 1 and np.all(sizes > 0) and math.prod(sizes.tolist()) == size
    require(fits, "the new shape does not fit")
    places = np.ravel_multi_index(tuple(indices.T), shape.tolist())
    return [np.stack(np.unravel_index(places, sizes.tolist()), 1).astype(indices.dtype), sizes]
