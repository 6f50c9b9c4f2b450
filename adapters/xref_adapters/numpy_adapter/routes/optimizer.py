import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.optimizer import optimizers

BINDINGS: Bindings = optimizers(np)
