import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cumulative_sum": lambda x, **attrs: np.cumulative_sum(x, **attrs),
}
