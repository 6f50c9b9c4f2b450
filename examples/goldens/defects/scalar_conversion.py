"""TTK passes a scalar with shape (1,), which int() refuses from NumPy 2.4 on."""

import numpy as np

__golden__ = {"kernel": {"arg_max_v2": "arg_max_golden"}}


def arg_max_golden(x, dimension, **kwargs):
    return np.argmax(x, axis=int(dimension))
