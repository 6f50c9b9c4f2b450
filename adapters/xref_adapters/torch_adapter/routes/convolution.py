import torch
import torch.nn.functional as F

from xref.adapter import Bindings
from xref_adapters.common.windows import in_layout

BINDINGS: Bindings = {
    "conv1d": in_layout(torch, 1, F.conv1d),
    "conv2d": in_layout(torch, 2, F.conv2d),
    "conv3d": in_layout(torch, 3, F.conv3d),
    "conv_transpose1d": in_layout(torch, 1, F.conv_transpose1d),
    "conv_transpose2d": in_layout(torch, 2, F.conv_transpose2d),
    "conv_transpose3d": in_layout(torch, 3, F.conv_transpose3d),
    "unfold": F.unfold,
    "fold": F.fold,
}
