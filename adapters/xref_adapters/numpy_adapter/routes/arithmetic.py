import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic

BINDINGS: Bindings = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "floor_divide": np.floor_divide,
    "pow": np.power,
    **masked_arithmetic(np),
}
