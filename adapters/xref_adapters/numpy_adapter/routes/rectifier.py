from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.rectifier import rectifiers
from xref_adapters.numpy_adapter.scipy_special import composites


def relu(x: Any) -> Any:
    return np.maximum(x, np.zeros((), x.dtype))


BINDINGS: Bindings = composites({**rectifiers(np), "relu": relu})
