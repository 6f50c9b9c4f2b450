"""Stand-ins for the helpers that goldens import from TTK, used where the kit is not installed.

A golden's worker loads this file by its path, so it imports nothing else of this package.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from xref.runtime.worker.golden import values

_DTYPES = {
    "ml_dtypes": ("bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"),
    "en_dtypes": ("float8_e8m0", "float4_e2m1", "float4_e1m2", "hifloat8"),
}


def install() -> None:
    if find_spec("ttk"):
        return
    helpers: dict[str, Callable[..., Any]] = {
        "numpy_to_torch_tensor": _to_torch,
        "torch_to_numpy_tensor": _to_numpy,
    }
    for package, names in _DTYPES.items():
        helpers.update({f"numpy_{name}": partial(_dtype, package, name) for name in names})
    for name in ("ttk", "ttk.utilities", "ttk.utilities.dtypes"):
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(helpers, __path__=[])
        parent, _, own_name = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], own_name, module)


def _dtype(package: str, name: str) -> Any:
    return getattr(import_module(package), name)


def _to_torch(array: Any, is_complex32: bool = False) -> Any:
    if array is None:
        return None
    tensor = values.to_torch(array)
    return import_module("torch").view_as_complex(tensor) if is_complex32 else tensor


def _to_numpy(tensor: Any) -> Any:
    with suppress(AttributeError, RuntimeError, TypeError):  # a tracer can follow only this way
        return tensor.numpy()
    return None if tensor is None else values.to_array(tensor)
