"""A TTK plugin. The table beside it says which dtypes it must support."""

import numpy as np

__golden__ = {"kernel": {"mul_no_nan": "masked_product"}}


def masked_product(x1, x2, **kwargs):
    product = x1.astype(np.float64) * x2.astype(np.float64)
    return np.where(x2 == 0, 0, product).astype(x1.dtype)
