import torch

from xref_adapters.common.linalg import factorisations

BINDINGS = factorisations(torch.linalg)
