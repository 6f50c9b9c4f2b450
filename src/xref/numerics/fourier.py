"""The discrete Fourier transform of an array of float64 or of MPFR numbers."""

import gmpy2
import numpy as np

from xref.base.arrays import Array
from xref.numerics import arrays

_LARGEST_DIRECT = 48  # up to here a matrix product is cheaper than Bluestein's three transforms


def dft(x: Array, axis: int, *, inverse: bool) -> Array:
    """The sums of x[j] exp(-2 pi i j k / n) along an axis, or with +; never divided by n."""
    if x.dtype != object:
        return np.fft.ifft(x, axis=axis, norm="forward") if inverse else np.fft.fft(x, axis=axis)
    length = x.shape[axis]
    spectrum = _forward(np.moveaxis(x, axis, -1))
    return np.moveaxis(spectrum[..., -np.arange(length)] if inverse else spectrum, -1, axis)


def _roots(n: int, powers: Array) -> Array:
    turn = -2 * gmpy2.const_pi() / n
    return arrays.each(lambda k: gmpy2.mpc(*gmpy2.sin_cos(turn * k)[::-1]), powers.astype(object))


def _forward(x: Array) -> Array:
    """Cooley and Tukey's halving, from the transforms of the length's odd part upwards."""
    *batch, length = x.shape
    stride = length & -length
    # Row r is the transform of x[r::stride].
    parts = _of_odd_length(x.reshape(*batch, length // stride, stride).swapaxes(-1, -2))
    roots = _roots(length, np.arange(length // 2))
    while stride > 1:
        stride //= 2
        even, odd = parts[..., :stride, :], parts[..., stride:, :] * roots[::stride]
        parts = np.concatenate([even + odd, even - odd], axis=-1)
    return parts[..., 0, :]


def _of_odd_length(x: Array) -> Array:
    length = x.shape[-1]
    k = np.arange(length)
    if length == 1:
        return x
    if length <= _LARGEST_DIRECT:
        return np.asarray(x @ _roots(length, k)[np.outer(k, k) % length])
    # Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 makes it a convolution, of any longer length.
    chirp = _roots(2 * length, k * k % (2 * length))
    size = 1 << (2 * length - 2).bit_length()
    signal = np.full((*x.shape[:-1], size), gmpy2.mpfr(0))
    kernel = np.full(size, gmpy2.mpfr(0))
    signal[..., :length] = x * chirp
    kernel[k] = kernel[-k] = 1 / chirp
    return np.asarray(_forward(_forward(signal) * _forward(kernel))[..., -k] * (chirp / size))
