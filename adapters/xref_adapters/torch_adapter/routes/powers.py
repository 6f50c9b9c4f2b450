from typing import Any

import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import is_whole, number


def _cbrt(x: Any) -> Any:
    # The exponent 1/3 is rounded, which a step of Newton's method makes up for.
    size = x.double().abs()
    root = size ** (1 / 3)
    refined = root - (root - size / root / root) / 3
    root = torch.copysign(torch.where(refined.isfinite(), refined, root), x.double())
    return root if is_whole(x) else root.to(x.dtype)


BINDINGS: Bindings = {
    **own(torch, "pow sqrt rsqrt hypot"),
    "pow_scalar": lambda x, *, exponent: torch.pow(x, number(x, exponent)),
    "cbrt": composite(_cbrt),
}
