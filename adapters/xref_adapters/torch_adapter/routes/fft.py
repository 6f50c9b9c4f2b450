import torch

from xref.adapter import Bindings
from xref_adapters.common.fft import transforms
from xref_adapters.torch_adapter.casting import dtype_named

BINDINGS: Bindings = {
    **transforms(torch.fft),
    "fftfreq": lambda *, n, d, dtype: torch.fft.fftfreq(n, d, dtype=dtype_named(dtype)),
    "rfftfreq": lambda *, n, d, dtype: torch.fft.rfftfreq(n, d, dtype=dtype_named(dtype)),
}
