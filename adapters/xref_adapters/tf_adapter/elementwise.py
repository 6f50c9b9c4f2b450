"""TensorFlow's routes for elementwise operators."""

from typing import Any

import tensorflow as tf

from xref.adapter import Bindings, composite, need
from xref_adapters.common import elementwise as shared
from xref_adapters.common.attributes import constant, is_whole
from xref_adapters.common.wrappers import own
from xref_adapters.tf_adapter import xp
from xref_adapters.tf_adapter.wrappers import from_numpy_api

_MASKED = shared.masked_arithmetic(xp)


def _trunc(x: Any) -> Any:
    return x if is_whole(x) else tf.where(x < 0, tf.math.ceil(x), tf.floor(x))


def _fix(x: Any) -> Any:
    need(x.dtype in (tf.float16, tf.float32, tf.float64))
    return tf.experimental.numpy.fix(x)


def _round(x: Any, *, decimals: int) -> Any:
    return tf.experimental.numpy.round(x, decimals) if decimals else tf.round(x)


def _round_to_places(x: Any, *, decimals: int) -> Any:
    need(decimals != 0 and abs(decimals) <= 300 and x.dtype.is_floating)
    wide, scale = tf.cast(x, tf.float64), tf.constant(10.0 ** abs(decimals), tf.float64)
    result = tf.round(wide * scale) / scale if decimals > 0 else tf.round(wide / scale) * scale
    return tf.cast(tf.where(tf.math.is_finite(result), result, wide), x.dtype)


def _unchanged(x: Any) -> Any:
    need(is_whole(x))
    return tf.identity(x)


_UNCHANGED = composite(_unchanged, "integers are whole already")


def _exp10(x: Any) -> Any:
    x = tf.cast(x, tf.float64) if is_whole(x) else x
    return tf.pow(constant(xp, x, 10), x)


def _clip(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    low, high = shared.bounds(xp, x, lower, upper, **numbers)
    need(low is not None and high is not None)
    return tf.clip_by_value(x, low, high)


def _clip_by_extremes(x: Any, lower: Any, upper: Any, **numbers: Any) -> Any:
    low, high = shared.bounds(xp, x, lower, upper, **numbers)
    raised = x if low is None else tf.maximum(x, low)
    return raised if high is None else tf.minimum(raised, high)


def _heaviside(x: Any, values: Any) -> Any:
    need(x.dtype in (tf.float16, tf.float32, tf.float64))
    return tf.experimental.numpy.heaviside(x, values)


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
    **own(tf.math, "add subtract multiply divide negative abs sign square reciprocal"),
    "positive": tf.identity,
    "squared_difference": tf.math.squared_difference,
    "mul_no_nan": [lambda x, y: tf.raw_ops.MulNoNan(x=x, y=y), _MASKED["mul_no_nan"]],
    "div_no_nan": [tf.math.divide_no_nan, _MASKED["div_no_nan"]],
    "floor_divide": tf.math.floordiv,
    "truncate_divide": tf.truncatediv,
    "remainder": tf.math.floormod,
    "fmod": tf.truncatemod,
    **own(tf.experimental.numpy, "gcd lcm"),
    **own(tf.math, "pow sqrt rsqrt"),
    "pow_scalar": lambda x, *, exponent: tf.pow(x, constant(xp, x, exponent)),
    **from_numpy_api("cbrt hypot"),
    "floor": [tf.floor, _UNCHANGED],
    "ceil": [tf.math.ceil, _UNCHANGED],
    "trunc": [_fix, composite(_trunc, "its fix knows only NumPy's own floats")],
    "round": [_round, composite(_round_to_places, "scales in float64")],
    "frac": composite(lambda x: x - _trunc(x)),
    **own(tf.math, "exp expm1 log log1p"),
    **from_numpy_api("exp2 log2 log10 logaddexp logaddexp2"),
    "exp10": composite(_exp10),
    **own(tf.math, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **from_numpy_api("deg2rad rad2deg"),
    **own(tf, "equal not_equal less less_equal greater greater_equal maximum minimum where"),
    **from_numpy_api("isclose"),
    "fmax": composite(lambda x, y: tf.where((x >= y) | (y != y), x, y)),
    "fmin": composite(lambda x, y: tf.where((x <= y) | (y != y), x, y)),
    "clip": [_clip, composite(_clip_by_extremes, "its own takes two bounds, no larger than x")],
    "masked_fill": shared.masked_fill(xp),
    "heaviside": [_heaviside, shared.heaviside(xp)],
    **own(tf.math, "nextafter", isnan="is_nan", isinf="is_inf", isfinite="is_finite"),
    **own(tf.experimental.numpy, "isposinf isneginf signbit"),
    "copysign": composite(_copysign),
    "nan_to_num": composite(_nan_to_num),
    "ldexp": composite(_ldexp),
    "frexp": composite(_frexp, "reads the bits of a float64"),
    "bitwise_and": lambda x, y: x & y,
    "bitwise_or": lambda x, y: x | y,
    "bitwise_xor": lambda x, y: x ^ y,
    "bitwise_invert": lambda x: ~x,
    **own(tf.bitwise, bitwise_left_shift="left_shift", bitwise_right_shift="right_shift"),
    **own(tf.math, "logical_and logical_or logical_xor logical_not"),
    "population_count": lambda x: tf.raw_ops.PopulationCount(x=x),
    **own(tf.math, "real imag conj angle"),
    "complex": tf.complex,
    "polar": shared.polar(tf, tf.complex),
    **shared.with_numbers(xp),
    "add_n": tf.add_n,
    "bias_add": lambda x, bias, **attrs: tf.raw_ops.BiasAdd(value=x, bias=bias, **attrs),
    "bias_add_grad": lambda grad, **attrs: tf.raw_ops.BiasAddGrad(out_backprop=grad, **attrs),
}
