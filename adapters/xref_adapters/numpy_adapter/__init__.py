"""NumPy as a reference."""

from xref.adapter import Reference

reference = Reference(
    name="numpy",
    title="NumPy",
    adapter=f"{__name__}.adapter:adapter",
    requirement="numpy",
    aliases=["np"],
    position=1,
    late_imports=["ml_dtypes", "scipy.special"],
    error_patterns={
        "no_kernel": r"not supported for the input types",
        "scalar_conversion": r"only (0-dimensional|integer scalar) arrays can be converted",
    },
)
