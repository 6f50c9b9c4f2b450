"""PyTorch as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="torch",
    title="PyTorch",
    adapter=f"{__name__}.adapter:adapter",
    requirement="torch",
    aliases=["pytorch"],
    position=2,
    late_imports=["torch.fx.experimental.symbolic_shapes"],
    error_patterns={
        "no_kernel": r"not implemented for|must be either float or double"
        r"|not (intended to )?support complex|Expected a floating point or complex tensor",
        "no_gradient": r"does not require grad|derivative for .* is not implemented"
        r"|no autograd formula",
        "dtype_interop": r"can't convert np.ndarray of type|unsupported ScalarType",
    },
)
