import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.statistics import statistics

BINDINGS: Bindings = statistics(jnp)
