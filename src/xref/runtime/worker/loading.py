"""A module from a file that is not on the import path."""

import importlib.util
import sys
from types import ModuleType


def load_from(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    if not (spec and spec.loader):
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
