# The part of a generated plugin that asks xref for answers, in a process that xref has to itself.
# It is copied into each plugin, and needs only NumPy and Python 3.8.
from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import subprocess
import threading
from typing import Any, Callable

import numpy as np

PROTOCOL = 1
# The working folder stays off the import path, where its files could pass for xref's packages.
_SERVE = "import sys; sys.path[:] = filter(None, sys.path); import xref.ttk.plugin as p; p.serve()"


def packed(value: Any) -> Any:
    """In built-in types, as one NumPy cannot read the pickles of another."""
    if isinstance(value, np.ndarray):
        array = value.astype(value.dtype.newbyteorder("=")) if not value.dtype.isnative else value
        return ..., array.dtype.name, array.shape, array.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {str(key): packed(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(packed, value))
    kinds: tuple[Any, ...] = bool, int, float, complex
    for kind in kinds:
        if isinstance(value, kind):
            return kind(value)
    return None if value is None else str(value)


def unpacked(value: Any, dtype_named: Callable[[str], Any]) -> Any:
    if isinstance(value, tuple) and value and value[0] is ...:
        _, name, shape, data = value
        return np.frombuffer(data, np.uint8).copy().view(dtype_named(name)).reshape(shape)
    if isinstance(value, dict):
        return {key: unpacked(item, dtype_named) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(unpacked(item, dtype_named) for item in value)
    return value


def _dtype(name: str) -> Any:
    with contextlib.suppress(TypeError):
        return np.dtype(name)
    package = "en_dtypes" if name in ("hifloat8", "float4_e1m2") else "ml_dtypes"
    return getattr(importlib.import_module(package), name)


class Xref:
    """It starts at the first call, and ends with this process."""

    def __init__(self, python: str) -> None:
        self._python = os.environ.get("XREF_PYTHON") or python
        self._forget()
        os.register_at_fork(after_in_child=self._forget)  # TTK's workers each need their own

    def _forget(self) -> None:
        self._process: Any = None
        self._lock = threading.Lock()

    def answer(self, name: str, inputs: Any, keywords: Any, **choice: Any) -> Any:
        request = packed([PROTOCOL, name, inputs, keywords, choice])
        with self._lock:
            error, outputs = self._ask(request)
        if error:
            raise RuntimeError(f"xref: {error}")
        return unpacked(outputs, _dtype)

    def _ask(self, request: Any) -> Any:
        advice = "set XREF_PYTHON to an interpreter that has xref"
        if self._process is None or self._process.poll() is not None:
            try:
                self._process = subprocess.Popen(
                    [self._python, "-c", _SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            except OSError as error:
                return f"cannot run {self._python}: {error.strerror}; {advice}", None
        process, self._process = self._process, None
        try:
            pickle.dump(request, process.stdin, protocol=4)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
            self._process = process
            return reply
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return f"{self._python} ended without an answer; {advice}", None
        finally:
            if self._process is None:  # as after TTK's timeout: a late reply must reach nobody
                process.kill()
                process.wait()
