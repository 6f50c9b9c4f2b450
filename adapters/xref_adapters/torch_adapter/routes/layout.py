import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "broadcast_to": lambda x, *, shape: torch.broadcast_to(x, shape),
}
