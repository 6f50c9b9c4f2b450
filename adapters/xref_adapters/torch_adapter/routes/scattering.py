import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.scattering import routes
from xref_adapters.torch_adapter.assignment import update

BINDINGS: Bindings = {name: composite(route) for name, route in routes(torch, update).items()}
