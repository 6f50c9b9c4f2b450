from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.normalization import Norms


def _moments(x: Any, over: tuple[int, ...]) -> Any:
    return np.mean(x, over, keepdims=True), np.var(x, over, keepdims=True)


BINDINGS: Bindings = Norms(np, _moments, lambda x, y: x / np.sqrt(y)).routes()
