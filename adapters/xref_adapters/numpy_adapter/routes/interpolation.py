import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.interpolation import interpolations

BINDINGS: Bindings = interpolations(np)
