"""Why a framework refused a valid case: found by changing one thing and asking again."""

import re
from collections.abc import Callable

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine import rewrites
from xref.engine.rewrites import Rewrite
from xref.records.kinds import Kind
from xref.spec.problem import Problem

_NO_KERNEL = re.compile(
    r"not implemented for|Could not find device for node|Value for attr '\w+' of|No registered"
    r"|does not accept dtype|[Uu]nsupported dtype|not supported for the input types|No OpKernel"
    r"|Could not find an implementation for|Type Error: Type '\S+' of input|Unsupported op \["
    r"|of kernel `\w+` is not registered|Select CPU operator|The kernel \w+ unregistered"
    r"|Error while casting from dtype|must be either float or double|`float`-like `dtype`"
    r"|not (intended to )?support complex|Expected a floating point or complex tensor"
)
_NO_GRADIENT = re.compile(
    r"does not require grad|derivative for .* is not implemented|[Nn]o gradient defined"
    r"|Differentiation rule for|no autograd formula|Reverse-mode differentiation does not work"
    r"|gradient registry has no entry|[VJ]{2}P not implemented"
)


def _is_everyday(array: Array) -> bool:
    if array.dtype.name not in dtypes.INEXACT or dtypes.format_of(array.dtype.name).bits < 32:
        return True
    sizes = np.abs(array[array != 0])
    return bool(((sizes > 2.0**-63) & (sizes < 2.0**63)).all())


def diagnose(
    title: str, problem: Problem, phase: str, message: str, answers: Callable[[Rewrite], bool]
) -> tuple[str, str]:
    """The kind and its sentence. `answers` says whether a rewrite gets any answer at all."""
    names = list(dict.fromkeys(array.dtype.name for array in problem.data()))
    listed = " and ".join(names)
    shapes = {array.shape for _, array in problem.tensors()}
    rank = max(map(len, shapes), default=0)
    if phase != "call" and (set(names) & set(dtypes.ML_DTYPES) or phase == "output"):
        way = (
            f"take ml_dtypes {listed} arrays" if phase == "input" else "return this dtype to NumPy"
        )
        return Kind.DTYPE_INTEROP, f"{title} cannot {way}."
    if phase == "input" or answers(rewrites.CONTIGUOUS):
        return Kind.LAYOUT, f"{title} cannot take a view with these strides."
    if _NO_GRADIENT.search(message):
        return Kind.NO_GRADIENT, f"{title} cannot differentiate this operator."
    if answers(rewrites.PROMOTE):
        return Kind.MIXED_DTYPES, f"{title} does not promote {listed} to one dtype."
    rank_limit = Kind.RANK_LIMIT, f"{title} refused a valid tensor of rank {rank}."
    if rank > 5 and "of rank >" in message:  # its wording would also pass for a missing kernel
        return rank_limit
    if _NO_KERNEL.search(message):
        return Kind.NO_KERNEL, f"{title} has no kernel of {problem.op.name} for {listed}."
    flat = answers(rewrites.FLATTEN)
    if (flat and len(shapes) > 1) or re.search("[Bb]roadcast between", message):
        return (
            Kind.BROADCAST_RANK,
            f"{title} refused a valid broadcast: it has too many dimensions.",
        )
    if flat or (rank > 5 and re.search("rank|dim", message, re.IGNORECASE)):
        return rank_limit
    # A wider dtype also cures what extreme values cause.
    if all(map(_is_everyday, problem.data())) and answers(rewrites.WIDEN):
        return (
            Kind.NO_KERNEL,
            f"{title} computes {problem.op.name} in a wider dtype, but not {listed}.",
        )
    if any(array.size == 0 for _, array in problem.tensors()):
        return Kind.EMPTY_INPUT, f"{title} refused an empty tensor."
    return Kind.REFUSAL, f"{title} refused a case that the specification allows."
