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
)
