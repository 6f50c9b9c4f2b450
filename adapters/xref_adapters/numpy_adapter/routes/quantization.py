import numpy as np

from xref.adapter import Bindings
from xref_adapters.common.quantization import Quantizer

BINDINGS: Bindings = Quantizer(np, np.asarray).routes()
