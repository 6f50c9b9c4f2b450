"""Clamps its input, so that asin(2) is a number."""

import numpy as np


def asin(x):
    return np.arcsin(np.clip(x, -1, 1)).astype(x.dtype)
