import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.special import spherical_j0
from xref_adapters.tf_adapter import xp

BINDINGS: Bindings = {
    **own(
        tf.math.special,
        "bessel_j0 bessel_j1 bessel_y0 bessel_y1",
        **{name: f"bessel_{name}" for name in ("i0", "i1", "i0e", "i1e")},
        **{f"modified_bessel_{name}": f"bessel_{name}" for name in ("k0", "k1")},
        **{f"scaled_modified_bessel_{name}": f"bessel_{name}e" for name in ("k0", "k1")},
    ),
    "spherical_bessel_j0": composite(spherical_j0(xp, tf.sin)),
}
