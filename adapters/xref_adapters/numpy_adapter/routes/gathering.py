from functools import partial

import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.gathering import index_select, numpy_like

BINDINGS: Bindings = {**numpy_like(np), "index_select": composite(partial(index_select, np))}
