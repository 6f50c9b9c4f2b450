"""The special functions that NumPy leaves to SciPy, where a worker has it."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from xref.adapter import Compute, need
from xref_adapters.numpy_adapter.casting import like


def from_scipy(name: str) -> Compute:
    def scipy_special(*tensors: Any) -> Any:
        need(find_spec("scipy"))
        return like(tensors[0], getattr(import_module("scipy.special"), name)(*tensors))

    return scipy_special
