import torch

from xref.adapter import Bindings
from xref_adapters.common.naming import own

BINDINGS: Bindings = {
    **own(torch, "sin cos tan asin acos atan atan2 deg2rad rad2deg"),
    **own(torch, "sinh cosh tanh asinh acosh atanh"),
}
