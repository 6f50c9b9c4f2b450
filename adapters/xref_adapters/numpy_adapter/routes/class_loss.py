from typing import Any

import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.class_loss import checked_pick, compositions
from xref_adapters.numpy_adapter.casting import like


def _log_shares(logits: Any) -> Any:
    shifted = logits - np.max(logits, -1, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), -1, keepdims=True))


BINDINGS: Bindings = compositions(np, _log_shares, checked_pick(np), like)
