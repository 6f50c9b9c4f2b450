"""Block rearrangements as a reshape, a transposition and another reshape."""

import math
from functools import partial
from typing import Any

from xref.adapter import Route, composite, need
from xref_adapters.common.layout import permuted
from xref_adapters.common.slicing import narrow

# n batch, c channel, h and w a block, i and j a place inside it.
_DEEP = {"DCR": "ijc", "CRD": "cij"}
_SPATIAL = {"NCHW": ["n", "c", "hi", "wj"], "NHWC": ["n", "hi", "wj", "c"]}


def _regrouped(xp: Any, x: Any, old: list[str], new: list[str], block: int) -> Any:
    need(len(x.shape) == len(old) and block >= 1)
    sizes = {"i": block, "j": block}
    for group, size in zip(old, x.shape, strict=True):
        outer = group.strip("ij")
        sizes[outer], rest = divmod(size, block ** (len(group) - 1))
        need(rest == 0)
    before = "".join(old)
    parts = xp.reshape(x, [sizes[name] for name in before])
    parts = permuted(xp, parts, [before.index(name) for name in "".join(new)])
    return xp.reshape(parts, [math.prod(sizes[name] for name in group) for group in new])


def _deep(mode: str, data_format: str) -> list[str]:
    return [_DEEP[mode] if axis == "C" else axis.lower() for axis in data_format]


def depth_to_space(xp: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    return _regrouped(xp, x, _deep(mode, data_format), _SPATIAL[data_format], block_size)


def space_to_depth(xp: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    return _regrouped(xp, x, _SPATIAL[data_format], _deep(mode, data_format), block_size)


def _on_images(rearrange: Any, xp: Any, x: Any, **factor: int) -> Any:
    need(len(x.shape) >= 3)
    *batch, channels, height, width = x.shape
    images = xp.reshape(x, [math.prod(batch), channels, height, width])
    (block_size,) = factor.values()
    result = rearrange(xp, images, block_size=block_size, mode="CRD", data_format="NCHW")
    return xp.reshape(result, [*batch, *result.shape[1:]])


def _channel_shuffle(xp: Any, x: Any, *, groups: int) -> Any:
    need(len(x.shape) >= 3 and groups > 0 and x.shape[1] % groups == 0)
    batch, channels, *rest = x.shape
    grouped = xp.reshape(x, [batch, groups, channels // groups, math.prod(rest)])
    return xp.reshape(permuted(xp, grouped, [0, 2, 1, 3]), list(x.shape))


def _need_blocks(x: Any, block_shape: list[int], margins: list[list[int]]) -> None:
    need(len(x.shape) > len(block_shape) == len(margins) and min(block_shape, default=1) >= 1)
    need(all(len(pair) == 2 and min(pair) >= 0 for pair in margins))


def _space_to_batch(
    xp: Any, pad: Any, x: Any, *, block_shape: list[int], paddings: list[list[int]]
) -> Any:
    _need_blocks(x, block_shape, paddings)
    count = len(block_shape)
    x = pad(x, [[0, 0], *paddings] + [[0, 0]] * (len(x.shape) - count - 1))
    batch, spatial, rest = x.shape[0], x.shape[1 : count + 1], x.shape[count + 1 :]
    pairs = [(size // block, block) for size, block in zip(spatial, block_shape, strict=True)]
    parts = xp.reshape(x, [batch, *(size for pair in pairs for size in pair), math.prod(rest)])
    parts = permuted(xp, parts, [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)])
    return xp.reshape(parts, [batch * math.prod(block_shape), *(n for n, _ in pairs), *rest])


def _batch_to_space(xp: Any, x: Any, *, block_shape: list[int], crops: list[list[int]]) -> Any:
    _need_blocks(x, block_shape, crops)
    count = len(block_shape)
    batch = x.shape[0] // math.prod(block_shape)
    spatial, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
    parts = xp.reshape(x, [*block_shape, batch, *spatial, math.prod(rest)])
    order = [count, *(axis for n in range(count) for axis in (count + 1 + n, n)), 2 * count + 1]
    sizes = [size * block for size, block in zip(spatial, block_shape, strict=True)]
    x = xp.reshape(permuted(xp, parts, order), [batch, *sizes, *rest])
    for axis, (before, after) in enumerate(crops, 1):
        x = narrow(x, start=before, length=x.shape[axis] - before - after, axis=axis)
    return x


def composites(xp: Any, pad: Any) -> dict[str, Route]:
    """`pad(x, widths)` adds zeros, as NumPy's does."""
    return {
        "depth_to_space": composite(partial(depth_to_space, xp)),
        "space_to_depth": composite(partial(space_to_depth, xp)),
        "pixel_shuffle": composite(partial(_on_images, depth_to_space, xp)),
        "pixel_unshuffle": composite(partial(_on_images, space_to_depth, xp)),
        "channel_shuffle": composite(partial(_channel_shuffle, xp)),
        "space_to_batch_nd": composite(partial(_space_to_batch, xp, pad)),
        "batch_to_space_nd": composite(partial(_batch_to_space, xp)),
    }
