import math

import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch.special, "erf erfc erfcx erfinv ndtr log_ndtr ndtri"),
    "erfcinv": composite(lambda x: torch.special.ndtri(x / 2) * -math.sqrt(0.5)),
}
