"""Tells a framework's refusal from a mistake in the adapter that called it."""

import os
import re
import sys
import traceback
from collections.abc import Sequence

from xref import adapter
from xref.runtime.messages import Outcome

# Python raises these itself when code is wrong; a framework's compiled code does not.
_PROGRAMMING_ERRORS = (
    AttributeError,
    ImportError,
    KeyError,
    NameError,
    StopIteration,
    ZeroDivisionError,
)
_PROGRAMMING_MESSAGES = re.compile(
    r"values to unpack|(list|tuple) index out of range|zip\(\) argument|object is not \w+able"
    r"|unsupported operand type.*'(int|float|list|tuple|str|NoneType)' and '(int|list|tuple|None)"
    r"|can only concatenate|has no len\(\)|multiply sequence"
)
# A call that does not fit the callee's signature is the caller's mistake, wherever it surfaces.
_MISCALL = re.compile(
    r"unexpected keyword argument|multiple values for|missing \d+ required|takes no keyword"
    r"|positional arguments? but|invalid combination of arguments|only takes keyword args"
    r"|argument '\w+'( \(position \d+\))? must be"
)
_NO_FUNCTION = re.compile(
    r"(module|type object) '[\w.]+' has no attribute|unexpected keyword argument"
)
_OUT_OF_MEMORY = re.compile(
    r"can't allocate memory|[Oo]ut of (\w+ )?memory|OutOfMemory|OOM when allocating|bad_alloc"
    r"|OUT_OF_MEMORY|_ALLOC(ATION)?_FAILED|Failed to allocate (memory|request)|[Mm]emory not enough"
)
_CLUTTER = re.compile(r"\{\{\w+ [^}]*\}\}+|The op is created at:.*", re.DOTALL)
_WORKER_DIRECTORY = os.path.dirname(os.path.abspath(__file__))
_LONGEST_MESSAGE = 600


def code_of(target: str) -> str:
    """The start of the paths of an adapter's own code. A plugin may share its library's package."""
    module = target.partition(":")[0]
    owner = module.partition(".")[0] if module.startswith("xref") else module
    return str(sys.modules[owner].__file__).removesuffix("__init__.py")


def outcome_of(error: Exception, our_code: Sequence[str]) -> Outcome:
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(f"{type(error)} {error}"):
        return Outcome.MEMORY
    if not _is_our_mistake(error, our_code):
        return Outcome.RAISED
    return Outcome.NO_FUNCTION if _NO_FUNCTION.search(str(error)) else Outcome.ADAPTER_ERROR


def _is_our_mistake(error: Exception, our_code: Sequence[str]) -> bool:
    if isinstance(error, TypeError) and _MISCALL.search(str(error)):
        return True
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AttributeError):  # a missing name is the fault of the code that asked
        frames[:] = [frame for frame in frames if frame.name != "__getattr__"]
    innermost = frames[-1]
    ours = innermost.filename.startswith((*our_code, _WORKER_DIRECTORY + os.sep, adapter.__file__))
    mistake = isinstance(error, _PROGRAMMING_ERRORS) or _PROGRAMMING_MESSAGES.search(str(error))
    raised_by_us = (innermost.line or "").startswith(("raise ", "assert "))
    return ours and bool(mistake or raised_by_us)


def describe(error: BaseException) -> str:
    """The error on one line, in the framework's words less its graph-node markers and stacks."""
    text = " ".join(_CLUTTER.sub("", str(error)).split()).removesuffix(" name:")
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + "..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
