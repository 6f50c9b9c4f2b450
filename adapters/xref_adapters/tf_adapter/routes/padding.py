from functools import partial
from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common.padding import NUMPY_MODES, by_index, torch_style
from xref_adapters.tf_adapter import xp


def _pad(x: Any, paddings: list[list[int]], mode: str = "constant", value: float = 0) -> Any:
    need(mode not in ("replicate", "circular"))
    widths = tf.constant(paddings, tf.int32) if paddings else tf.zeros([0, 2], tf.int32)
    return tf.pad(x, widths, mode, xp.asarray(value, x.dtype))


def _copied(x: Any, widths: list[list[int]], mode: str, value: float) -> Any:
    need(mode != "constant")
    return by_index(xp.take, x, widths, NUMPY_MODES[mode])


BINDINGS: Bindings = {
    "pad": [
        partial(torch_style, _pad),
        composite(partial(torch_style, _copied), "its pad neither replicates nor wraps"),
    ],
    "constant_pad": _pad,
    "mirror_pad": _pad,
}
