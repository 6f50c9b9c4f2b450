"""Stands for native code that aborts on an empty tensor."""

import os

import numpy as np


def ceil(x):
    if x.size == 0:
        os.abort()
    return np.ceil(x)
