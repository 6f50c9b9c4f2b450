"""Takes an axis, and always uses the last."""

import numpy as np


def argmax(x, axis=-1):
    return np.argmax(x, axis=-1)
