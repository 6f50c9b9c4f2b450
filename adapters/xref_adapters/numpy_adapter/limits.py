"""The limits of a dtype. Only bfloat16 and float8 need ml_dtypes, which a worker may lack."""

from importlib import import_module
from typing import Any

import numpy as np

iinfo = np.iinfo


def finfo(dtype: Any) -> Any:
    return (np if dtype.type.__module__ == "numpy" else import_module("ml_dtypes")).finfo(dtype)
