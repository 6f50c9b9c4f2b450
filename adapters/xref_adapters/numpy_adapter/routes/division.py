import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.division import truncate_divide
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "floor_divide remainder fmod gcd lcm"),
    "truncate_divide": truncate_divide(np),
}
