from functools import partial
from typing import Any

import numpy as np

from xref.adapter import Bindings, Compute, composite, need
from xref_adapters.common.products import batched, of_ranks


def _plus(product: Any, addend: Any) -> Any:
    if addend is None:
        return product
    total = product + addend
    need(tuple(total.shape) == tuple(product.shape))  # only the addend may broadcast
    return total


def _times(xp: Any, factor: float, x: Any) -> Any:
    if "int" in x.dtype.name:  # the product wraps, so the factor may
        need(factor % 1 == 0 and abs(factor) < 2**63)
        factor = np.int64(factor).astype(x.dtype.name).item()
    return x if factor == 1 else x * xp.asarray(factor, x.dtype)


def _scaled_sum(
    xp: Any, multiply: Compute, x: Any, a: Any, b: Any, *, beta: float, alpha: float
) -> Any:
    addend = _times(xp, beta, x) if beta else xp.zeros_like(x)
    return _plus(_times(xp, alpha, multiply(a, b)), addend)


def _linear(xp: Any, matmul: Compute, x: Any, weight: Any, bias: Any) -> Any:
    need(len(weight.shape) in (1, 2))
    return _plus(matmul(x, xp.transpose(weight)), bias)


def _bilinear(xp: Any, matmul: Compute, x1: Any, x2: Any, weight: Any, bias: Any) -> Any:
    need(len(x1.shape) and len(x2.shape) and tuple(x1.shape[:-1]) == tuple(x2.shape[:-1]))
    need(tuple(weight.shape[1:]) == (x1.shape[-1], x2.shape[-1]))
    need(bias is None or tuple(bias.shape) == tuple(weight.shape[:1]))
    terms = x1.shape[-1] * x2.shape[-1]
    pairs = xp.reshape(x1[..., :, None] * x2[..., None, :], (*x1.shape[:-1], terms))
    return _linear(xp, matmul, pairs, xp.reshape(weight, (weight.shape[0], terms)), bias)


def compositions(xp: Any, matmul: Compute) -> Bindings:
    def summed_bmm(a: Any, b: Any) -> Any:
        need(a.shape[0] == b.shape[0] and a.shape[2] == b.shape[1])
        count, rows, inner = a.shape
        left = xp.reshape(xp.moveaxis(a, 0, 1), (rows, count * inner))
        return matmul(left, xp.reshape(b, (count * inner, b.shape[2])))

    products = {
        "addmm": of_ranks(matmul, 2, 2),
        "addmv": of_ranks(matmul, 2, 1),
        "addr": of_ranks(lambda a, b: a[:, None] * b, 1, 1),
        "baddbmm": batched(matmul),
        "addbmm": of_ranks(summed_bmm, 3, 3),
    }
    return {
        **{name: composite(partial(_scaled_sum, xp, f)) for name, f in products.items()},
        "linear": composite(partial(_linear, xp, matmul)),
        "bilinear": composite(partial(_bilinear, xp, matmul)),
    }
