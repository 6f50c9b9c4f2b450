from typing import Any

import torch

from xref.adapter import Bindings, composite, need
from xref_adapters.common.products import need_equal_vectors


def _vecdot(x: Any, y: Any, *, axis: int) -> Any:
    return torch.linalg.vecdot(x, y, dim=axis)


def _summed_products(x: Any, y: Any, *, axis: int) -> Any:
    need_equal_vectors(x, y, axis)
    products = x.conj() * y
    return products.sum(axis, dtype=products.dtype)


def _trace(x: Any, *, offset: int) -> Any:
    need(x.ndim <= 2 and offset == 0)
    return torch.trace(x)


BINDINGS: Bindings = {
    "matmul": torch.matmul,
    "dot": torch.dot,
    "vdot": torch.vdot,
    "mv": torch.mv,
    "mm": torch.mm,
    "bmm": torch.bmm,
    "outer": torch.outer,
    "kron": torch.kron,
    "vecdot": [_vecdot, composite(_summed_products, "torch.linalg.vecdot takes no integers")],
    "cross": lambda x, y, *, axis: torch.linalg.cross(x, y, dim=axis),
    "tensordot": lambda x, y, *, axes: torch.tensordot(x, y, axes),
    "trace": [
        _trace,
        composite(
            lambda x, *, offset: torch.linalg.diagonal(x, offset=offset).sum(-1),
            "torch.trace takes the main diagonal of one matrix",
        ),
    ],
}
