import numpy as np

from xref.adapter import Bindings, composite
from xref_adapters.common.special import clamped_logit, xdivy
from xref_adapters.numpy_adapter.scipy_special import from_scipy, scipy_route

BINDINGS: Bindings = {
    **{name: scipy_route(name) for name in ("xlogy", "xlog1py", "entr", "expi", "exp1", "spence")},
    "sinc": np.sinc,
    "logit": scipy_route(clamped_logit(np, from_scipy("logit"))),
    "xdivy": composite(xdivy(np)),
}
