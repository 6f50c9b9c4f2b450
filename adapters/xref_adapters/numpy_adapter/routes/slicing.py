from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.slicing import need_view_inside, numpy_like


def _as_strided(x: Any, *, size: list[int], stride: list[int], storage_offset: int) -> Any:
    need_view_inside(x.size, size, stride, storage_offset)  # NumPy would read any memory
    in_bytes = [step * x.itemsize for step in stride]
    return np.ndarray(size, x.dtype, x.flatten()[storage_offset:].view(np.uint8), 0, in_bytes)


BINDINGS: Bindings = {**numpy_like(np), "as_strided": _as_strided}
