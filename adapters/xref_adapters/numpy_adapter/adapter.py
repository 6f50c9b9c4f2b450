"""NumPy in a worker. It has no autodiff, so its few gradients are written out."""

import os
from typing import Any

import numpy as np

from xref.adapter import Adapter, collect_bindings, usable_cpus


def _settings() -> dict[str, Any]:
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    threads = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS")
    return {
        "threads": int(threads) if threads and threads.isdigit() else usable_cpus(),
        "blas": blas["name"],
    }


adapter = Adapter(
    version=np.__version__,
    bindings=collect_bindings("xref_adapters.numpy_adapter"),
    to_tensor=lambda array: array,
    to_array=np.asarray,
    settings=_settings,
)
