import torch

from xref.adapter import Bindings, composite
from xref_adapters.common.special import xdivy

BINDINGS: Bindings = {
    "sinc": torch.sinc,
    "logit": torch.logit,
    "xlogy": torch.xlogy,
    "xlog1py": torch.special.xlog1py,
    "xdivy": composite(xdivy(torch)),
    "entr": torch.special.entr,
}
