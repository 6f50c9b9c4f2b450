import jax
import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.class_loss import checked_pick, compositions

BINDINGS: Bindings = compositions(jnp, jax.nn.log_softmax, checked_pick(jnp))
