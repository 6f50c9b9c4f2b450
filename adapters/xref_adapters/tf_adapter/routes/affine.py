from xref_adapters.common.affine import compositions
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.routes.products import matmul

BINDINGS = compositions(xp, matmul)
