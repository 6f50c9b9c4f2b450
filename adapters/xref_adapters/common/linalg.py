"""Routes through a `linalg` namespace that follows NumPy's."""

from functools import partial
from typing import Any

from xref.adapter import Bindings, Compute, composite, need


def norm_order(order: float | str) -> float | str:
    """Frameworks look a matrix norm's order up among integers, infinities and two words."""
    if order in ("fro", "nuc"):
        return order
    number = float(order)
    return int(number) if number.is_integer() else number


def _logdet(xp: Any, x: Any) -> Any:
    sign, logarithm = xp.linalg.slogdet(x)
    return xp.where(sign < 0, float("nan"), logarithm)


def solvers(xp: Any) -> Bindings:
    return {
        "solve": xp.linalg.solve,
        "inv": xp.linalg.inv,
        "det": xp.linalg.det,
        "slogdet": xp.linalg.slogdet,
        "logdet": composite(partial(_logdet, xp)),
        "matrix_power": xp.linalg.matrix_power,
    }


def factorisations(linalg: Any) -> Bindings:
    names = ("svd", "svdvals", "qr", "cholesky", "eigh", "eigvalsh", "eig", "eigvals")
    return {name: getattr(linalg, name) for name in names}


def of_matrices(compute: Compute) -> Compute:
    """`compute` for stacks of matrices. For a vector it means another operator."""

    def restricted(x: Any, **attrs: Any) -> Any:
        need(len(x.shape) >= 2)
        return compute(x, **attrs)

    return restricted


def spectral_functions(linalg: Any) -> Bindings:
    return {
        "matrix_rank": of_matrices(linalg.matrix_rank),
        "pinv": linalg.pinv,
        "matrix_norm": lambda x, *, keepdims, ord: linalg.matrix_norm(
            x, keepdims=keepdims, ord=norm_order(ord)
        ),
    }
