import torch

from xref.adapter import Bindings

BINDINGS: Bindings = {
    "addmm": torch.addmm,
    "addmv": torch.addmv,
    "addr": torch.addr,
    "baddbmm": torch.baddbmm,
    "addbmm": torch.addbmm,
    "linear": torch.nn.functional.linear,
    "bilinear": torch.nn.functional.bilinear,
}
