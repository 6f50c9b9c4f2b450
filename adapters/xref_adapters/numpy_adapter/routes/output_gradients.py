from xref.adapter import Bindings
from xref_adapters.common.output_gradients import COMPOSITES

BINDINGS: Bindings = COMPOSITES
