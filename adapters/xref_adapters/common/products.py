"""Glue between PyTorch's narrow products and the other frameworks' general ones."""

from typing import Any

from xref.adapter import Compute, need


def of_ranks(compute: Compute, *ranks: int) -> Compute:
    """`compute` for operands of these ranks. For others it means another operator."""

    def restricted(*tensors: Any) -> Any:
        need(tuple(len(tensor.shape) for tensor in tensors) == ranks)
        return compute(*tensors)

    return restricted


def batched(matmul: Compute) -> Compute:
    def bmm(x: Any, y: Any) -> Any:
        need(len(x.shape) == len(y.shape) == 3 and x.shape[0] == y.shape[0])
        return matmul(x, y)

    return bmm


def need_equal_vectors(x: Any, y: Any, axis: int) -> None:
    """A product of elements would broadcast a vector of one element."""
    need(all(-len(t.shape) <= axis < len(t.shape) for t in (x, y)))
    need(x.shape[axis] == y.shape[axis] and (axis < 0 or len(x.shape) == len(y.shape)))


def by_equation(einsum: Compute) -> Compute:
    return lambda operands, *, equation: einsum(equation, *operands)
