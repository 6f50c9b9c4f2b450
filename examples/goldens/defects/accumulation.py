"""A float16 running sum stops growing at 2048."""

import numpy as np


def sum_golden(x, axis=None, keepdims=False):
    total = np.float16 if x.dtype == np.float16 else np.float64
    return np.sum(x, axis, total, keepdims=keepdims).astype(x.dtype)
