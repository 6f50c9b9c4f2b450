from functools import partial
from typing import Any

import torch
from torch.nn import functional

from xref.adapter import Bindings, composite, need
from xref_adapters.common.padding import NUMPY_MODES, by_index, torch_style

_FEW_FORMS = "its own padding copies only on the last axes of some ranks"


def _take(x: Any, indices: Any, axis: int) -> Any:
    return torch.index_select(x, axis, torch.as_tensor(indices, device=x.device))


def _copied(x: Any, widths: list[list[int]], mode: str, value: float) -> Any:
    need(mode != "constant")
    return by_index(_take, x, widths, NUMPY_MODES[mode])


def constant_pad(x: Any, paddings: list[list[int]], value: float = 0) -> Any:
    need(len(paddings) == x.ndim and all(len(pair) == 2 and min(pair) >= 0 for pair in paddings))
    # functional.pad passes its value through a double, which rounds a large integer.
    return torch.constant_pad_nd(x, [width for pair in paddings[::-1] for width in pair], value)


BINDINGS: Bindings = {
    "pad": [functional.pad, composite(partial(torch_style, _copied), _FEW_FORMS)],
    "constant_pad": constant_pad,
    "mirror_pad": composite(
        lambda x, *, paddings, mode: by_index(_take, x, paddings, mode.lower())
    ),
}
