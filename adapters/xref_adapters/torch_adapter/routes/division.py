import torch

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "floor_divide remainder fmod gcd lcm"),
    "truncate_divide": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
}
