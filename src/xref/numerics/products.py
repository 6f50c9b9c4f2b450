"""Matrix products of `Value`s."""

import gmpy2
import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays, mistakes
from xref.numerics.arithmetic import Tier, current
from xref.numerics.error_model import EXACT
from xref.numerics.value import Operand, Value, check_size, computed, lift

# Below this many multiplications, MPFR does them all sooner than the operands can be sliced.
_WORTH_SLICING = 50_000
_MOST_SLICES = 8


def matmul(left: Operand, right: Operand) -> Value:
    """The product of two stacks of matrices."""
    arithmetic, a, b = current(), lift(left), lift(right)
    check_size([*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]])
    is_real = not (a.is_complex or b.is_complex)
    data = _sliced_product(a.data, b.data) if is_real and arithmetic.tier is Tier.MPFR else None
    if arithmetic.mistake and is_real and a.size and b.size:
        mistake = arithmetic.mistaken(mistakes.of_products(a.shape[-1], arithmetic.dtype))
        data = mistakes.mistaken_product(mistake, a.data, b.data) if mistake else None
    if data is None:
        data = _product(a.data, b.data)
    arithmetic.note_sum(a.shape[-1])
    arithmetic.trace.has_products = True
    model = arithmetic.model
    error = model.product(a.data, a.error, b.data, b.error, data) if model else EXACT
    pullbacks = [
        (a, lambda g: matmul(g, b.swapaxes(-1, -2).conj())),
        (b, lambda g: matmul(a.swapaxes(-1, -2).conj(), g)),
    ]
    return computed(data, error, pullbacks, is_priced=True, is_sum=True).of_terms(a.shape[-1])


def _product(a: Array, b: Array) -> Array:
    if current().tier is Tier.MPFR:
        return np.asarray(np.matmul(a, b) + gmpy2.mpfr())  # an empty sum is Python's 0
    if a.dtype != object and not (np.isfinite(a).all() and np.isfinite(b).all()):
        return np.asarray(np.einsum("...ij,...jk->...ik", a, b))  # BLAS may skip 0 x inf
    return np.asarray(np.matmul(a, b))


def _sliced_product(a: Array, b: Array) -> Array | None:
    """The exact product at the speed of BLAS, if the operands are float64 numbers of like size.

    Each operand is cut into slices of integers so short that no product of two slices rounds.
    """
    if a.size * b.shape[-1] < _WORTH_SLICING:
        return None
    width = (53 - (a.shape[-1] * _MOST_SLICES).bit_length()) // 2
    cut_a, cut_b = _slices(a, -1, width), _slices(b, -2, width)
    if cut_a is None or cut_b is None:
        return None
    (scale_a, slices_a), (scale_b, slices_b) = cut_a, cut_b
    levels: dict[int, Array] = {}
    for i, slice_a in enumerate(slices_a, start=1):
        for j, slice_b in enumerate(slices_b, start=1):
            levels[i + j] = levels.get(i + j, 0.0) + np.matmul(slice_a, slice_b)
    total = sum(level.astype(object) * gmpy2.exp2(-width * n) for n, level in levels.items())
    return np.asarray(total * arrays.each(gmpy2.exp2, scale_a + scale_b))


def _slices(matrix: Array, inner_axis: int, width: int) -> tuple[Array, list[Array]] | None:
    doubles = matrix.astype(np.float64)
    if not (np.isfinite(doubles).all() and (matrix == doubles).all()):
        return None
    scale = np.frexp(np.abs(doubles).max(axis=inner_axis, keepdims=True))[1]
    rest, slices = np.ldexp(doubles, -scale), []
    if (np.ldexp(rest, scale) != doubles).any():
        return None
    for _ in range(_MOST_SLICES):
        rest, whole = np.modf(np.ldexp(rest, width))
        slices.append(whole)
        if not rest.any():
            return scale, slices
    return None
