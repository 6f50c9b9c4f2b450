import torch
import torch.nn.functional as F

from xref.adapter import Bindings
from xref_adapters.common.windows import (
    in_layout,
)

BINDINGS: Bindings = {
    "conv2d": in_layout(torch, 2, F.conv2d),
}
