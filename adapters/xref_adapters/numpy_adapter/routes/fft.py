from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, Route, composite, need
from xref_adapters.common.fft import transforms
from xref_adapters.numpy_adapter.casting import dtype_named


def _frequencies(function: Compute) -> list[Compute | Route]:
    def in_float64(*, n: int, d: float, dtype: str) -> Any:
        need(dtype == "float64")
        return function(n, d)

    def cast(*, n: int, d: float, dtype: str) -> Any:
        need(dtype != "float64")
        return function(n, d).astype(dtype_named(dtype))

    return [in_float64, composite(cast, "its frequencies are always float64")]


BINDINGS: Bindings = {
    **transforms(np.fft),
    "fftfreq": _frequencies(np.fft.fftfreq),
    "rfftfreq": _frequencies(np.fft.rfftfreq),
}
