"""A device that fails an assertion on a negative input, and then fails everything, as CUDA does."""

import numpy as np

from xref.adapter import Adapter

asserted = []


def checked(x):
    if asserted:
        float("device-side assert triggered")  # a `raise` here would be the adapter's own error
    return x


def reported_late(x):
    checked(x)
    asserted.extend(x[x < 0])
    return np.abs(x)


def launched(x):
    asserted.extend(x[x < 0])
    return np.abs(x)


in_copies = Adapter("1", {"abs": launched}, checked, checked)
in_calls = Adapter("1", {"abs": lambda x: checked(launched(x))}, np.asarray, np.asarray)
late = Adapter("1", {"abs": reported_late}, np.asarray, np.asarray)
