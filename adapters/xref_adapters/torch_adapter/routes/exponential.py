import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "exp expm1 exp2 log log1p log2 log10 logaddexp logaddexp2"),
    "exp10": composite(lambda x: torch.pow(10.0, x)),
}
