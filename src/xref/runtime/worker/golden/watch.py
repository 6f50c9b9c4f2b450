"""What a golden changes besides its result, and on which of its lines."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

import numpy as np

_X64_ASKED = os.environ.get("JAX_ENABLE_X64", "").lower() in ("1", "true")
# Each is read only once its library is there, and compared with the library's own default.
_SETTINGS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "graph_mode": ("tensorflow", lambda tf: not tf.executing_eagerly()),
    "default_dtype": ("torch", lambda torch: torch.get_default_dtype() != torch.float32),
    "autograd_off": ("torch", lambda torch: not torch.is_grad_enabled()),
    "jax_x64": ("jax", lambda jax: jax.config.jax_enable_x64 != _X64_ASKED),
}
_MOST_STEPS = 5000  # a loop over elements would take minutes to follow closely
_TRAIL = ".xref-line"
_SMALLEST = float.fromhex("0x1p-1022")


class ProcessSettings:
    """The process-wide settings that differ from those at this object's creation."""

    def __init__(self, with_environment: bool) -> None:
        self._errors, self._directory = np.geterr(), os.getcwd()
        self._environment = dict(os.environ) if with_environment else None

    def changed(self) -> set[str]:
        changes = {
            "numpy_errors": np.geterr() != self._errors,
            "flush_subnormals": _SMALLEST / 4 == 0,
            "directory": os.getcwd() != self._directory,
            "environment": self._environment is not None and self._environment != os.environ,
        }
        for name, (library, differs) in _SETTINGS.items():
            with contextlib.suppress(KeyError, AttributeError):  # absent, or half imported
                changes[name] = differs(sys.modules[library])
        return {name for name, changed in changes.items() if changed}


class Lines:
    """Follows one file line by line, for where it returns and where each change comes about."""

    def __init__(self, file: str, scratch: str, changes: Callable[[], set[str]]) -> None:
        self._file, self._changes = file, changes
        self._trail = os.path.join(scratch, _TRAIL)
        self._line: int | None = None
        self._steps = 0
        self._causes: dict[str, int | None] = dict.fromkeys(changes())
        self.returned_at: int | None = None

    @property
    def causes(self) -> Mapping[str, int | None]:
        return self._causes

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        self._descriptor = os.open(self._trail, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        sys.settrace(self._step)
        try:
            yield
        finally:
            sys.settrace(None)
            os.close(self._descriptor)

    def _step(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename != self._file:
            return None
        self._steps += 1
        if self._steps > _MOST_STEPS and event != "return":
            return self._step
        if self._steps <= _MOST_STEPS:
            self._causes = {name: self._causes.get(name, self._line) for name in self._changes()}
        self._line = frame.f_lineno
        if event == "return":
            self.returned_at = frame.f_lineno
            caller = frame.f_back
            if caller and caller.f_code.co_filename == self._file:
                self._line = caller.f_lineno
        os.pwrite(self._descriptor, b"%10d" % self._line, 0)
        return self._step


def last_line(scratch: str) -> int | None:
    """The line that a followed golden had reached when its process died."""
    with contextlib.suppress(OSError, ValueError), open(os.path.join(scratch, _TRAIL)) as trail:
        return int(trail.read(10))
    return None
