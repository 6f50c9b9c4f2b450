"""The squares of 300 and 400 do not fit float16, although 500 does."""

import numpy as np


def hypot(x, y):
    return np.sqrt(x * x + y * y)
