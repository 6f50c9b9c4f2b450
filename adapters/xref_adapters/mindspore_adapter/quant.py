"""MindSpore's routes for casts and quantization."""

from mindspore import ops

from xref.adapter import Bindings
from xref_adapters.common.conversion import plain_cast
from xref_adapters.mindspore_adapter.arguments import named

BINDINGS: Bindings = {"cast": plain_cast(lambda x, dtype: ops.cast(x, named(dtype)))}
