import jax.numpy as jnp

from xref.adapter import Bindings
from xref_adapters.common.products import batched, of_ranks

BINDINGS: Bindings = {
    "matmul": jnp.matmul,
    "dot": of_ranks(jnp.dot, 1, 1),
    "vdot": of_ranks(jnp.vdot, 1, 1),
    "mv": of_ranks(jnp.matmul, 2, 1),
    "mm": of_ranks(jnp.matmul, 2, 2),
    "bmm": batched(jnp.matmul),
    "outer": jnp.linalg.outer,
    "kron": jnp.kron,
    "vecdot": jnp.linalg.vecdot,
    "cross": jnp.linalg.cross,
    "tensordot": jnp.linalg.tensordot,
    "trace": jnp.linalg.trace,
}
