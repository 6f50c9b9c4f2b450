import math

import torch

from xref.adapter import Bindings, composite

BINDINGS: Bindings = {
    **{
        name: getattr(torch.special, name)
        for name in ("erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri")
    },
    "erfcinv": composite(lambda x: torch.special.ndtri(x / 2) * -math.sqrt(0.5)),
}
