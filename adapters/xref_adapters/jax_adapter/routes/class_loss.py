import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.class_loss import checked_pick, compositions
from xref_adapters.jax_adapter.guards import reading_values

BINDINGS: Bindings = reading_values(compositions(jnp, jax.nn.log_softmax, checked_pick(jnp)))
