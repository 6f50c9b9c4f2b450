import torch

from xref.adapter import Bindings
from xref_adapters.torch_adapter.reducing import along

BINDINGS: Bindings = {
    "max": along(torch.amax),
    "min": along(torch.amin),
    "aminmax": along(torch.aminmax),
    "argmax": along(torch.argmax),
    "argmin": along(torch.argmin),
    "max_with_indices": along(torch.max),
    "min_with_indices": along(torch.min),
    "arg_max_with_value": along(lambda x, **attrs: tuple(torch.max(x, **attrs))[::-1]),
    "arg_min_with_value": along(lambda x, **attrs: tuple(torch.min(x, **attrs))[::-1]),
}
