"""Means to support bfloat16, but hands it to torch as an ml_dtypes array."""

import torch

__golden__ = {"kernel": {"tanh": "tanh_golden"}}


def tanh_golden(x, **kwargs):
    tensor = torch.from_numpy(x)
    if x.dtype.name == "bfloat16":
        return torch.tanh(tensor.float()).numpy().astype(x.dtype)
    return torch.tanh(tensor).numpy()
