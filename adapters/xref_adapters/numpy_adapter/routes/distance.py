from typing import Any

import numpy as np

from xref_adapters.common.distance import compositions
from xref_adapters.numpy_adapter.casting import like


def _norm(x: Any, *arguments: Any) -> Any:
    return like(x, np.linalg.norm(x, *arguments))


BINDINGS = compositions(np, _norm)
