import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "matmul": torch.matmul,
}
