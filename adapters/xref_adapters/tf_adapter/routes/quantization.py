from xref.adapter import Bindings
from xref_adapters.common.quantization import Quantizer
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = Quantizer(xp, xp.astype).routes()
