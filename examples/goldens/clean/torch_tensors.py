"""A plain function of torch tensors."""

import torch


def sigmoid_reference(x: torch.Tensor) -> torch.Tensor:
    return torch.sigmoid(x.double()).to(x.dtype)
