"""Has a branch for Promote mode, which its author never ran."""

import numpy as np

__golden__ = {"kernel": {"abs": "abs_golden"}}


def abs_golden(x, **kwargs):
    if kwargs["golden_mode"] == "Promote":
        return -np.abs(x)
    return np.abs(x)
