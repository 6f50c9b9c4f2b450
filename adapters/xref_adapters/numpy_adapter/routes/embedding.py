from functools import partial

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.embedding import one_hot, reductions
from xref_adapters.numpy_adapter.assignment import constant, reduce_rows

BINDINGS: Bindings = {
    **{name: composite(route) for name, route in reductions(np, reduce_rows).items()},
    "embedding": composite(lambda weight, indices: np.take(weight, indices, 0)),
    "one_hot": composite(partial(one_hot, np, constant)),
}
