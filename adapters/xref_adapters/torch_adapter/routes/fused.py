import torch

from xref.adapter import Bindings
from xref_adapters.common.fused import sums
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import number

BINDINGS: Bindings = {
    "add_scalar": lambda x, *, value: torch.add(x, number(x, value)),
    "subtract_scalar": lambda x, *, value: torch.subtract(x, number(x, value)),
    "multiply_scalar": lambda x, *, value: torch.multiply(x, number(x, value)),
    "divide_scalar": lambda x, *, value: torch.divide(x, value),
    "axpy": lambda x, y, *, alpha: torch.add(x, y, alpha=number(x, alpha)),
    "addcmul": lambda x, y, z, *, value: torch.addcmul(x, y, z, value=number(x, value)),
    "addcdiv": lambda x, y, z, *, value: torch.addcdiv(x, y, z, value=number(x, value)),
    **own(torch, "lerp", lerp_scalar="lerp"),
    **sums(torch),
}
