from typing import Any

import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own


def _population_count(x: Any) -> Any:
    bits = [(x.long() >> place) & 1 for place in range(8 * x.element_size())]
    return torch.stack(bits).sum(0, dtype=torch.uint8)


BINDINGS: Bindings = {
    **own(torch, "bitwise_and bitwise_or bitwise_xor", bitwise_invert="bitwise_not"),
    **own(torch, "bitwise_left_shift bitwise_right_shift"),
    **own(torch, "logical_and logical_or logical_xor logical_not"),
    "population_count": composite(_population_count),
}
