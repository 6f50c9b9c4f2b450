import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "cast": lambda x, *, dtype: x.to(getattr(torch, dtype)),
}
