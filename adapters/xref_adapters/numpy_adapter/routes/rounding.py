import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(np, "floor ceil trunc round"),
    "frac": lambda x: np.modf(x)[0],
}
