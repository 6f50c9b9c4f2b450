import torch

from xref.adapter import Bindings
from xref_adapters.common.output_gradients import COMPOSITES

BINDINGS: Bindings = {
    **COMPOSITES,
    "tanh_grad": lambda y, dy: torch.ops.aten.tanh_backward(dy, y),
    "sigmoid_grad": lambda y, dy: torch.ops.aten.sigmoid_backward(dy, y),
}
