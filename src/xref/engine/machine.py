"""The facts about this machine that can change a framework's answers."""

import os
import platform
from importlib.metadata import version
from typing import Any

import xref
from xref.adapter import usable_cpus
from xref.runtime.pool.compile_cache import cpu_features

_VARIABLES = (
    "ATEN_CPU_CAPABILITY",
    "MKL_NUM_THREADS",
    "NPY_DISABLE_CPU_FEATURES",
    "OMP_NUM_THREADS",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_NUM_THREADS",
    "TF_ENABLE_ONEDNN_OPTS",
    "TF_NUM_INTRAOP_THREADS",
    "XLA_FLAGS",
)


def describe_machine() -> dict[str, Any]:
    return {
        "xref": xref.__version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cpus": usable_cpus(),
        "cpu_features": cpu_features(),
        "libraries": {n: version(n) for n in ("numpy", "ml_dtypes", "gmpy2", "mpmath", "scipy")},
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }
