import numpy as np

from onnx_nodes.spatial import only

REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


def gather_nd(run, x, indices, batch_dims=0):
    # ONNX's indices may count from the end.
    indices = indices % x.shape[batch_dims:][: indices.shape[-1]]
    return run("gather_nd", x, indices, batch_dims=batch_dims)


def scatter_elements(run, x, index, src, axis=0, reduction="none"):
    index = index % x.shape[axis]
    if reduction == "none":
        return run("scatter", x, index, src, axis=axis)
    return run("scatter_reduce", x, index, src, axis=axis, reduce=REDUCTIONS[reduction])


def scatter_nd(run, x, indices, updates, reduction="none"):
    only(reduction != "mean")
    indices = indices % x.shape[: indices.shape[-1]]
    if reduction == "mul":
        only(indices.shape[-1] == 1)
        return run("scatter_mul", x, indices[..., 0], updates)
    return run(f"scatter_nd_{reduction.replace('none', 'update')}", x, indices, updates)


def one_hot(run, indices, depth, values, axis=-1):
    count, (off, on) = int(depth.item()), values.tolist()
    indices = np.where(indices < 0, indices + count, indices).astype(np.int64)
    levels = {"on_value": on, "off_value": off, "dtype": values.dtype.name}
    return run("one_hot", indices, num_classes=count, axis=axis, **levels)


def compress(run, x, condition, axis=None):
    if axis is None:
        return run("masked_select", x.ravel()[: len(condition)], condition)
    return run("index_select", x, np.flatnonzero(condition), axis=axis)


NODES = {
    "Gather": lambda run, x, indices, axis=0: run("take", x, indices, axis=axis),
    "GatherElements": lambda run, x, index, axis=0: run(
        "gather", x, index % x.shape[axis], axis=axis
    ),
    "GatherND": gather_nd,
    "Scatter": scatter_elements,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "OneHot": one_hot,
    "Compress": compress,
}
