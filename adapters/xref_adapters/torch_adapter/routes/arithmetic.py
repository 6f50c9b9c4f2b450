import torch

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic

BINDINGS: Bindings = {
    "add": torch.add,
    "multiply": torch.multiply,
    "divide": torch.divide,
    "floor_divide": torch.floor_divide,
    "pow": torch.pow,
    **masked_arithmetic(torch),
}
