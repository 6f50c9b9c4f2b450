import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic, squared_difference
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "add subtract multiply divide positive negative abs sign square reciprocal"),
    **masked_arithmetic(np),
    "squared_difference": squared_difference(np),
}
