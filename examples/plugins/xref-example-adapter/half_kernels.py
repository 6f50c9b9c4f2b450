"""A kernel library as a reference. NumPy stands in for yours, with an exp in half precision."""

from xref.adapter import Adapter, Reference, composite, need

reference = Reference(
    name="half",
    title="The half library",
    adapter=f"{__name__}:adapter",
    requirement="numpy",
    by_default=False,
)


def adapter(device):
    """Runs in the worker, which is the place to import the library."""
    import numpy as np

    if device != "cpu":
        raise ValueError("it has only the CPU")

    def exp(x):
        return np.exp(x.astype(np.float16)).astype(x.dtype)

    def total(x, *, axis, keepdims, dtype):
        need(dtype is None)  # the library has no such argument
        return np.sum(x, tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims)

    return Adapter(
        version="1.0",
        bindings={"exp": exp, "sum": total, "square": composite(lambda x: x * x)},
        to_tensor=np.array,
        to_array=np.asarray,
    )
