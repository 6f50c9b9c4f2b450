import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "svd": torch.linalg.svd,
}
