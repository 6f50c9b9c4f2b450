"""Its answer is right, but the device is then given the negated data."""

import numpy as np


def negative(x):
    return np.negative(x, out=x)
