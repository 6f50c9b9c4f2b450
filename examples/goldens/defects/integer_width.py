"""NumPy sums int32 in int64, where the device wraps."""

import numpy as np

__golden__ = {"kernel": {"cumsum": "cumsum_golden"}}


def cumsum_golden(x, axis, exclusive=False, reverse=False, **kwargs):
    wide = x.astype(np.float64) if x.dtype.kind in "fV" else x
    wide = np.flip(wide, axis.item()) if reverse else wide
    sums = np.cumulative_sum(wide, axis=axis.item(), include_initial=exclusive)
    sums = np.delete(sums, -1, axis.item()) if exclusive else sums
    return np.flip(sums, axis.item()) if reverse else sums
