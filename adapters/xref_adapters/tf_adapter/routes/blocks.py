from dataclasses import replace
from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, need
from xref_adapters.common.blocks import composites
from xref_adapters.tf_adapter import xp

_COMPOSITES = composites(xp, xp.pad)


def _depth_first(rearrange: Any, x: Any, *, block_size: int, mode: str, data_format: str) -> Any:
    need(mode == "DCR" and block_size != 1)
    if data_format == "NHWC":
        return rearrange(x, block_size)
    need(len(x.shape) == 4)
    return xp.moveaxis(rearrange(xp.moveaxis(x, 1, 3), block_size), 3, 1)


def _routes(name: str, rearrange: Any) -> list[Any]:
    why = "its own function has only mode DCR, and no block of 1"
    return [partial(_depth_first, rearrange), replace(_COMPOSITES[name], why=why)]


BINDINGS: Bindings = {
    **_COMPOSITES,
    "depth_to_space": _routes("depth_to_space", tf.nn.depth_to_space),
    "space_to_depth": _routes("space_to_depth", tf.nn.space_to_depth),
    "space_to_batch_nd": tf.space_to_batch_nd,
    "batch_to_space_nd": tf.batch_to_space,
}
