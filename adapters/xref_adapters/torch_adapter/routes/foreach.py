import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "foreach_tanh": torch._foreach_tanh,
}
