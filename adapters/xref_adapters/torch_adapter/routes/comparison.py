from typing import Any

import torch

from xref.adapter import Bindings
from xref_adapters.common.comparison import bounds
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import number


def _clip(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    if lower is None and upper is None:
        given = {name: number(x, value) for name, value in numbers.items() if value is not None}
        return torch.clamp(x, **given)
    return torch.clamp(x, *bounds(torch, x, lower, upper, **numbers))


BINDINGS: Bindings = {
    **own(torch, "not_equal less less_equal greater greater_equal isclose", equal="eq"),
    **own(torch, "maximum minimum fmax fmin where heaviside"),
    "clip": _clip,
    "masked_fill": lambda x, mask, *, value: x.masked_fill(mask, number(x, value)),
}
