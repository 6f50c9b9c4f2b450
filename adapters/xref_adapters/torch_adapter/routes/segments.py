import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.segments import by_scatter, routes
from xref_adapters.torch_adapter.assignment import constant, reduce

BINDINGS: Bindings = {
    name: composite(route) for name, route in routes(torch, by_scatter(constant, reduce)).items()
}
