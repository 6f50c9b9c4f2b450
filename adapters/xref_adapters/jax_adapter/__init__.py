"""JAX as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="jax",
    title="JAX",
    adapter=f"{__name__}.adapter:adapter",
    requirement="jax",
    position=4,
    compiles_each_shape=True,
)
