import torch

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "floor ceil trunc frac"),
    "round": lambda x, *, decimals: x.round(decimals=decimals) if decimals else x.round(),
}
