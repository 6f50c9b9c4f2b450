"""Registers one name and defines another."""

import numpy as np

__golden__ = {"kernel": {"sqrt": "sqrt_golden"}}


def golden_sqrt(x, **kwargs):
    return np.sqrt(x)
