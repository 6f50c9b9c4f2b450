import numpy as np

from xref.adapter import Bindings, composite

BINDINGS: Bindings = {
    "tanh": np.tanh,
    "tanh_backward": composite(lambda grad, x: grad * (1 - np.tanh(x) ** 2), "it has no autodiff"),
}
