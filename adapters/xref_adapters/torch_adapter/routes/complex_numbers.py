import torch

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "real imag angle complex polar", conj="conj_physical"),
}
