"""A kernel library as a reference. This one stands in for yours, and works in half precision."""

from xref.adapter import Adapter, Reference, need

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

    def total(x, *, axis, keepdims, **others):
        need(not any(others.values()))
        return np.sum(x, axis=None if axis is None else tuple(np.ravel(axis)), keepdims=keepdims)

    return Adapter(
        version="1.0",
        bindings={"exp": lambda x: np.exp(x.astype(np.float16)).astype(x.dtype), "sum": total},
        to_tensor=np.array,
        to_array=np.asarray,
    )
