import torch
import torch.nn.functional as F

from xref.adapter import Bindings
from xref_adapters.common.gated import gated_units

BINDINGS: Bindings = {
    **gated_units(torch.sigmoid, F.silu, F.gelu, torch.relu),
    "glu": lambda x, *, axis: F.glu(x, axis),
}
