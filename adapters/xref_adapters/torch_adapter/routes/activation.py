import torch.nn.functional as F

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "gelu": F.gelu,
}
