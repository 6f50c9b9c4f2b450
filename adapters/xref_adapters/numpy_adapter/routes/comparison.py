import numpy as np

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "maximum": np.maximum,
    "where": np.where,
}
