import jax

from xref.adapter import Bindings
from xref_adapters.common.gated import gated_units
from xref_adapters.jax_adapter.routes.activation import gelu

BINDINGS: Bindings = {
    **gated_units(jax.nn.sigmoid, jax.nn.silu, gelu, jax.nn.relu),
    "glu": jax.nn.glu,
}
