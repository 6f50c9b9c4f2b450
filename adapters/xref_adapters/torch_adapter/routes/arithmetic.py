import torch

from xref.adapter import Bindings
from xref_adapters.common.arithmetic import masked_arithmetic, squared_difference
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "add subtract multiply divide positive negative abs square reciprocal"),
    "sign": lambda x: torch.sgn(x) if x.is_complex() else torch.sign(x),
    **masked_arithmetic(torch),
    "squared_difference": squared_difference(torch),
}
