import torch

from xref.adapter import Bindings
from xref_adapters.common.products import by_equation

BINDINGS: Bindings = {"einsum": by_equation(torch.einsum)}
