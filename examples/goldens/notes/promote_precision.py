"""Narrows float64 to float32, so that TTK's Promote mode gains nothing."""

import numpy as np

__golden__ = {"kernel": {"sin": "sin_golden"}}


def sin_golden(x, **kwargs):
    return np.sin(x.astype(np.float32)).astype(x.dtype)
