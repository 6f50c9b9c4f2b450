import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from onnx_nodes.spatial import only


def reshape(run, x, shape, allowzero=0):
    # To ONNX a size of 0 copies the input's.
    sizes = [size if size or allowzero else x.shape[n] for n, size in enumerate(shape.tolist())]
    return run("reshape", x, shape=sizes)


def flatten(run, x, axis=1):
    only(axis % x.ndim > 0)
    rows = run("flatten", x, start_dim=axis)
    return run("flatten", rows, end_dim=-2)


def unsqueeze(run, x, axes):
    for axis in sorted(axes % (x.ndim + len(axes))):
        x = run("expand_dims", x, axis=int(axis))
    return x


def expand(run, x, shape):
    return run("broadcast_to", x, shape=np.broadcast_shapes(x.shape, tuple(shape.tolist())))


def split(run, x, sizes=None, axis=0, num_outputs=None):
    if sizes is not None:
        return run("split", x, sizes=sizes.tolist(), axis=axis)
    only(num_outputs)
    return run("chunk", x, chunks=num_outputs, axis=axis)


def slice_(run, x, starts, ends, axes=None, steps=None):
    entries = np.array([[0, size, 1] for size in x.shape])
    for n, axis in enumerate(range(len(starts)) if axes is None else axes):
        entries[axis] = starts[n], ends[n], 1 if steps is None else steps[n]
    begin, end, strides = entries.T.tolist()
    return run("strided_slice", x, begin=begin, end=end, strides=strides)


def pad(run, x, pads, value=None, axes=None, mode="constant"):
    widths = np.zeros((x.ndim, 2), int)
    widths[... if axes is None else axes] = pads.reshape(2, -1).T
    only((np.minimum(widths, 0).sum(axis=1) + x.shape >= 0).all())
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    fill = 0 if value is None else value.item()
    return run("pad", x, pad=widths[::-1].ravel().tolist(), mode=mode, value=fill)


def trilu(run, x, k=None, upper=1):
    return run("triu" if upper else "tril", x, k=0 if k is None else k.item())


def eye_like(run, x, dtype=None, k=0):
    kind = tensor_dtype_to_np_dtype(dtype) if dtype else x.dtype
    return run("eye", n_rows=x.shape[0], n_cols=x.shape[1], k=k, dtype=kind.name)


def blocks(name):
    return lambda run, x, blocksize, mode="DCR": run(
        name, x, block_size=blocksize, mode=mode, data_format="NCHW"
    )


def identity(run, x):
    only(isinstance(x, np.ndarray))
    return run("asarray", x)


NODES = {
    "Identity": identity,
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": lambda run, x, axes: run("squeeze", x, axis=axes.tolist()),
    "Unsqueeze": unsqueeze,
    "Transpose": lambda run, x, perm=None: run(
        "permute_dims", x, axes=perm or list(range(x.ndim))[::-1]
    ),
    "Expand": expand,
    "Tile": lambda run, x, repeats: run("tile", x, repetitions=repeats.tolist()),
    "ReverseSequence": lambda run, x, lengths, batch_axis, time_axis: run(
        "reverse_sequence", x, lengths, seq_axis=time_axis, batch_axis=batch_axis
    ),
    "Concat": lambda run, *tensors, axis: run("concat", list(tensors), axis=axis),
    "Split": split,
    "Slice": slice_,
    "Pad": pad,
    "Trilu": trilu,
    "DepthToSpace": blocks("depth_to_space"),
    "SpaceToDepth": blocks("space_to_depth"),
    "EyeLike": eye_like,
    "ConstantOfShape": lambda run, shape, value: run(
        "full", shape=shape.tolist(), fill_value=value.item(), dtype=value.dtype.name
    ),
    "Range": lambda run, start, stop, step, stash_type=1: run(
        "arange", start=start.item(), stop=stop.item(), step=step.item(), dtype=start.dtype.name
    ),
}
