from xref.adapter import Bindings
from xref_adapters.common.gated import gated_units
from xref_adapters.numpy_adapter.routes.activation import gelu, sigmoid
from xref_adapters.numpy_adapter.routes.rectifier import relu

BINDINGS: Bindings = gated_units(sigmoid, lambda x: x * sigmoid(x), gelu, relu)
