"""TensorFlow's routes for special functions."""

import math
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.distributions import special_math

from xref.adapter import Bindings, composite, need
from xref_adapters.common.special import clamped_logit, signed_gamma, spherical_j0
from xref_adapters.common.wrappers import own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.wrappers import from_numpy_api


def _entr(x: Any) -> Any:
    return tf.where(x < 0, xp.asarray(-math.inf, x.dtype), -tf.math.xlogy(x, x))


def _mvlgamma(x: Any, *, p: int) -> Any:
    need(p >= 1)
    terms = [tf.math.lgamma(x - j / 2) for j in range(p)]
    return tf.add_n(terms) + p * (p - 1) * math.log(math.pi) / 4


def _betaln(a: Any, b: Any) -> Any:
    shape = tf.broadcast_static_shape(a.shape, b.shape)
    return tf.math.lbeta(tf.stack([tf.broadcast_to(x, shape) for x in (a, b)], -1))


BINDINGS: Bindings = {
    **from_numpy_api("sinc"),
    "logit": composite(clamped_logit(xp, lambda x: tf.math.log(x / (1 - x)))),
    **own(tf.math, "xlogy xlog1py xdivy"),
    "entr": composite(_entr),
    **own(tf.math.special, "spence dawsn", expi="expint"),
    **own(tf.math, "erf erfc erfinv erfcinv ndtri"),
    "ndtr": composite(lambda x: 0.5 * tf.math.erfc(x * -(0.5**0.5))),
    # What the normal distribution of tf.compat.v1 computes its log_cdf with.
    "log_ndtr": special_math.log_ndtr,
    **own(tf.math, "lgamma digamma zeta"),
    "gamma": composite(signed_gamma(xp, tf.math.lgamma)),
    "polygamma": lambda x, *, n: tf.math.polygamma(xp.asarray(n, x.dtype), x),
    "mvlgamma": composite(_mvlgamma),
    **own(tf.math, "igamma igammac betainc"),
    "betaln": composite(_betaln, "its lbeta takes the parameters along an axis"),
    "beta": composite(lambda a, b: tf.exp(_betaln(a, b))),
    **own(
        tf.math.special,
        "bessel_j0 bessel_j1 bessel_y0 bessel_y1",
        **{name: f"bessel_{name}" for name in ("i0", "i1", "i0e", "i1e")},
        **{f"modified_bessel_{name}": f"bessel_{name}" for name in ("k0", "k1")},
        **{f"scaled_modified_bessel_{name}": f"bessel_{name}e" for name in ("k0", "k1")},
    ),
    "spherical_bessel_j0": composite(spherical_j0(xp, tf.sin)),
}
