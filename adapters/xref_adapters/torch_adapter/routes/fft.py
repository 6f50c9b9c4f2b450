import torch

from xref.adapter import Bindings
from xref_adapters.common.fft import transforms

BINDINGS: Bindings = {
    **transforms(torch.fft),
    "fftfreq": lambda *, n, d, dtype: torch.fft.fftfreq(n, d, dtype=getattr(torch, dtype)),
    "rfftfreq": lambda *, n, d, dtype: torch.fft.rfftfreq(n, d, dtype=getattr(torch, dtype)),
}
