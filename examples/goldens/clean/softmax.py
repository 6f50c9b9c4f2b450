"""A plain function of NumPy arrays, whose name tells its operator."""

import numpy as np


def softmax(x, axis=-1):
    wide = x.astype(np.float64)
    terms = np.exp(wide - wide.max(axis, keepdims=True, initial=-np.inf))
    return (terms / terms.sum(axis, keepdims=True)).astype(x.dtype)
