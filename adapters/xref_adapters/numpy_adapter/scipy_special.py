"""The special functions that NumPy leaves to SciPy, where a worker has it."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from xref.adapter import Compute, Route, composite, need


def scipy_special() -> Any:
    need(find_spec("scipy"))
    return import_module("scipy.special")


def in_own_dtype(compute: Compute) -> Compute:
    """Gives the result the inputs' floating dtype, which SciPy or a Python constant may widen."""

    def route(*tensors: Any, **attrs: Any) -> Any:
        result, dtype = np.asarray(compute(*tensors, **attrs)), np.result_type(*tensors)
        return result if dtype.kind in "biu" else result.astype(dtype)

    return route


def _call(name: str, *tensors: Any) -> Any:
    return getattr(scipy_special(), name)(*tensors)


def from_scipy(name: str) -> Compute:
    return in_own_dtype(partial(_call, name))


def scipy_route(function: str | Compute) -> Route:
    """The route for a function of SciPy's by name, or for a composition that uses some."""
    compute = from_scipy(function) if isinstance(function, str) else in_own_dtype(function)
    return composite(compute, "it has none, so this is SciPy's")
