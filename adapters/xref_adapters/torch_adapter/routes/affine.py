from typing import Any

import torch

from xref.adapter import Bindings
from xref_adapters.common.scalars import number


def _addr(x: Any, vec1: Any, vec2: Any, *, beta: float, alpha: float) -> Any:
    # Beside integers it refuses 2.0, which is only another spelling of 2.
    return torch.addr(x, vec1, vec2, beta=number(x, beta), alpha=number(x, alpha))


BINDINGS: Bindings = {
    "addmm": torch.addmm,
    "addmv": torch.addmv,
    "addr": _addr,
    "baddbmm": torch.baddbmm,
    "addbmm": torch.addbmm,
    "linear": torch.nn.functional.linear,
    "bilinear": torch.nn.functional.bilinear,
}
