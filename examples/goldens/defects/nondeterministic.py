"""Breaks ties at random."""

import numpy as np


def round_golden(x):
    return np.rint(x + np.random.default_rng().uniform(-0.3, 0.3, x.shape)).astype(x.dtype)
