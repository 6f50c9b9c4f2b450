from functools import partial

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.scan import differences, running_extreme, running_total
from xref_adapters.numpy_adapter.casting import dtype_named

_running_max = partial(np.maximum.accumulate, axis=-1)

BINDINGS: Bindings = {
    "cumulative_sum": running_total(np, lambda x, **kw: np.cumulative_sum(x, **kw), dtype_named),
    "cumulative_prod": running_total(np, lambda x, **kw: np.cumulative_prod(x, **kw), dtype_named),
    "cummax": running_extreme(np, _running_max, _running_max),
    "cummin": running_extreme(np, partial(np.minimum.accumulate, axis=-1), _running_max),
    "diff": differences(np.diff),
}
