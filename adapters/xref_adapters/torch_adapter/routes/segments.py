import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.segments import by_scatter, routes
from xref_adapters.torch_adapter.assignment import constant, reduce
from xref_adapters.torch_adapter.casting import with_long_indices

BINDINGS: Bindings = {
    name: composite(with_long_indices(route, 1, 2))
    for name, route in routes(torch, by_scatter(constant, reduce)).items()
}
