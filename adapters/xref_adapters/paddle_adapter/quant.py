"""Paddle's routes for casts and quantization."""

import paddle

from xref.adapter import Bindings
from xref_adapters.common.conversion import plain_cast
from xref_adapters.paddle_adapter.dtypes import named

BINDINGS: Bindings = {"cast": plain_cast(lambda x, dtype: paddle.cast(x, named(dtype)))}
