"""Whether a worker still computes after an error. A device's error can outlive its call."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from xref.adapter import Adapter


class Health:
    """Tries again what worked before: a copy to the device and back, and the quickest call."""

    def __init__(self, adapter: Adapter, is_suspect: bool) -> None:
        self._copies = partial(_copies, adapter)
        self._is_suspect = is_suspect  # an earlier worker of this reference was left broken
        self._copied: bool | None = None
        self._quickest: tuple[float, Callable[[], bool] | None] = math.inf, None

    def before_call(self) -> None:
        if self._copied is None:
            self._copied = self._copies()

    def note_success(self, seconds: float, succeeds_again: Callable[[], bool]) -> None:
        if seconds < self._quickest[0]:
            self._quickest = seconds, succeeds_again

    def is_good(self) -> bool:
        if self._copied and not self._copies():
            return False
        succeeds_again = self._quickest[1]
        return succeeds_again() if succeeds_again else not self._is_suspect


def _copies(adapter: Adapter) -> bool:
    try:
        copy = adapter.to_array(adapter.to_tensor(np.array([1, 2], np.float32)))
        return bool(np.array_equal(copy, [1, 2]))
    except Exception:
        return False
