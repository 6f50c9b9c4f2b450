"""Keeps torch.compile from compiling xref's own code."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

_F = TypeVar("_F", bound=Callable[..., Any])
_frames = torch._C._dynamo.eval_frame
# Dynamo reads it as true, and so leaves out of its graphs what this guards.
is_compiling: Callable[[], bool] = getattr(torch.compiler, "is_compiling", bool)


def uncompiled(function: _F, *, with_its_calls: bool = True) -> _F:
    """Python that runs between compiled graphs is otherwise compiled too."""
    if hasattr(_frames, "set_code_exec_strategy"):
        skip, default = _frames._FrameAction.SKIP, _frames._FrameAction.DEFAULT
        strategy = _frames._FrameExecStrategy(skip, skip if with_its_calls else default)
        _frames.set_code_exec_strategy(function.__code__, strategy)
    else:
        _frames.skip_code(function.__code__)
    return function
