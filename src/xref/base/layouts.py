"""The ways in which a kernel's input can lie in memory. They serve NumPy and PyTorch alike."""

import math
from collections.abc import Sequence
from typing import Any

CONTIGUOUS = "contiguous"
# Each with the least rank at which it is a layout of its own.
LAYOUTS = {
    CONTIGUOUS: 0,
    "offset": 0,  # contiguous, but neither first in its memory nor aligned
    "strided": 1,  # every second element
    "padded": 2,  # the first columns of wider rows
    "transposed": 2,  # the last two axes are swapped
    "permuted": 3,  # the two before the last are, as heads and positions often are
}
_SWAPPED = {"transposed": (-2, -1), "permuted": (-3, -2)}
_OFFSET, _PADDING, _MARGIN = 257, 3, 4096  # in elements


def memory_size(shape: Sequence[int], layout: str) -> int:
    """With a margin, which a kernel's last block stays within if it runs past the end."""
    return _OFFSET + math.prod(_stored_shape(shape, layout)) + _MARGIN


def view_in(memory: Any, shape: Sequence[int], layout: str) -> Any:
    stored, start = _stored_shape(shape, layout), _OFFSET if layout == "offset" else 0
    block = memory[start : start + math.prod(stored)].reshape(stored)
    if layout in _SWAPPED:
        return block.swapaxes(*_SWAPPED[layout])
    if layout == "strided":
        return block[..., ::2]
    return block[..., :-_PADDING] if layout == "padded" else block


def _stored_shape(shape: Sequence[int], layout: str) -> list[int]:
    stored = [*shape]
    if layout in _SWAPPED:
        one, other = _SWAPPED[layout]
        stored[one], stored[other] = stored[other], stored[one]
    elif layout == "strided":
        stored[-1] *= 2
    elif layout == "padded":
        stored[-1] += _PADDING
    return stored
