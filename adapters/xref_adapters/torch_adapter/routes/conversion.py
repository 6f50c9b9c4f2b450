from xref.adapter import Bindings
from xref_adapters.torch_adapter.casting import dtype_named

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: x.to(dtype_named(dtype)),
}
