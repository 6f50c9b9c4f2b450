from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite
from xref_adapters.common.naming import own
from xref_adapters.common.scalars import constant, is_whole
from xref_adapters.tf_adapter import xp


def _copysign(x: Any, y: Any) -> Any:
    return tf.where(tf.experimental.numpy.signbit(y), -tf.abs(x), tf.abs(x))


def _nan_to_num(x: Any, *, nan: float, posinf: float | None, neginf: float | None) -> Any:
    if is_whole(x):
        return x
    if x.dtype.is_complex:
        parts = tf.math.real(x), tf.math.imag(x)
        return tf.complex(*(_nan_to_num(p, nan=nan, posinf=posinf, neginf=neginf) for p in parts))
    largest = float(x.dtype.max)
    high = constant(xp, x, largest if posinf is None else posinf)
    low = constant(xp, x, -largest if neginf is None else neginf)
    finite = tf.where(tf.math.is_inf(x), tf.where(x > 0, high, low), x)
    return tf.where(tf.math.is_nan(x), constant(xp, x, nan), finite)


def _ldexp(x: Any, exponent: Any) -> Any:
    # In three factors, each of which fits float64.
    whole = tf.clip_by_value(tf.cast(exponent, tf.float64), -2200, 2200)
    third = tf.round(whole / 3)
    result = tf.cast(x, tf.float64) * 2**third * 2**third * 2 ** (whole - 2 * third)
    return result if is_whole(x) else tf.cast(result, x.dtype)


def _frexp(x: Any) -> Any:
    bits = tf.bitcast(tf.cast(x, tf.float64), tf.int64)
    # A subnormal's bits count its steps of 2^-1074, and any arithmetic would flush it.
    steps = bits & (2**63 - 1)
    subnormal = (steps > 0) & (steps < 2**52)
    counted = tf.bitcast(tf.cast(tf.where(bits < 0, -steps, steps), tf.float64), tf.int64)
    bits = tf.where(subnormal, counted, bits)
    biased = tf.bitwise.right_shift(bits, 52) & 0x7FF
    exponent = tf.where((biased == 0) | (biased == 0x7FF), tf.zeros_like(biased), biased - 1022)
    mantissa = tf.bitcast(bits - tf.bitwise.left_shift(exponent, 52), tf.float64)
    exponent = tf.where(subnormal, exponent - 1074, exponent)
    return mantissa if is_whole(x) else tf.cast(mantissa, x.dtype), tf.cast(exponent, tf.int32)


BINDINGS: Bindings = {
    **own(tf.math, "nextafter", isnan="is_nan", isinf="is_inf", isfinite="is_finite"),
    **own(tf.experimental.numpy, "isposinf isneginf signbit"),
    "copysign": composite(_copysign),
    "nan_to_num": composite(_nan_to_num),
    "ldexp": composite(_ldexp),
    "frexp": composite(_frexp, "reads the bits of a float64"),
}
