from xref.adapter import Bindings
from xref_adapters.common.indexing import routes
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.assignment import update

BINDINGS: Bindings = routes(xp, update, xp.asarray)
