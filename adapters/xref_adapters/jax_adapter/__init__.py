"""JAX as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="jax",
    title="JAX",
    adapter=f"{__name__}.adapter:adapter",
    requirement="jax",
    position=4,
    compiles_each_shape=True,
    error_patterns={
        "no_kernel": r"does not accept dtype|[Uu]nsupported dtype",
        "no_gradient": r"Differentiation rule for|[VJ]{2}P not implemented"
        r"|Reverse-mode differentiation does not work",
    },
)
