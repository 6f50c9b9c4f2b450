from typing import Any

import numpy as np

from xref.adapter import Bindings, need
from xref_adapters.common.comparison import bounds, heaviside, masked_fill
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import is_whole


def _heaviside(x: Any, values: Any) -> Any:
    need(not is_whole(x))
    return np.heaviside(x, values)


BINDINGS: Bindings = {
    **own(np, "equal not_equal less less_equal greater greater_equal isclose"),
    **own(np, "maximum minimum fmax fmin where"),
    "clip": lambda x, lower, upper, **numbers: np.clip(x, *bounds(np, x, lower, upper, **numbers)),
    "masked_fill": masked_fill(np),
    "heaviside": [_heaviside, heaviside(np)],
}
