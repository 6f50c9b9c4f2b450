"""TTK plugins whose goldens are xref's verified answers: their text, and what they call."""

import inspect
import keyword
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

import xref
from xref.base import dtypes
from xref.base.arrays import Array, numpy_dtype, under_own_name
from xref.errors import Invalid, Unmapped, XrefError
from xref.files.output import made_for_use, write_text
from xref.numerics.rounding import complex_from, convert
from xref.ops import catalogue
from xref.ttk import plugin_client
from xref.ttk.call import Call
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.data import values_for
from xref.ttk.declared import out_dtype_for
from xref.ttk.kernel import Kernel
from xref.ttk.layouts import check_layouts
from xref.ttk.links import same
from xref.ttk.table import kernels_for, lookup

EXACT_ONLY = "XREF_EXACT_ONLY"
_TEXT = '''"""A TTK golden for {name}, written by `xref golden --ttk-plugin`.

Each call runs the references, judges them against xref's exact answer, and returns one that is
right, or else the exact answer. With {variable}=1 it returns the exact answer at once.
"""

{client}

__golden__ = {{"kernel": {{"{name}": "{name}_golden"}}}}

REFS = {refs!r}  # None runs all that are installed
PREFER = {prefer!r}
XREF = Xref({python!r})  # the variable XREF_PYTHON overrules it


def {name}_golden({parameters}):
    return XREF.answer("{name}", [{inputs}], kwargs, refs=REFS, prefer=PREFER)
'''


def kernels_named(name: str) -> list[Kernel]:
    """CANN's operator of this name, else CANN's form of the catalogue's, else that as it is."""
    try:
        return lookup(name)
    except Unmapped:
        op = catalogue.find(name)
    if known := [kernel for kernel in kernels_for(op.name) if kernel.is_complete]:
        return lookup(known[0].name)
    inputs = " ".join(tensor.name + "?" * tensor.optional for tensor in op.signature.tensors)
    links = [
        same(attribute.name, attribute.default) for attribute in op.signature.attributes.values()
    ]
    return [Kernel(op.name, op.name, inputs, links, gives_list=op.is_foreach)]


def write_plugin(
    file: Path, op: str, refs: list[str] | None, prefer: list[str], overwrite: bool
) -> Kernel:
    kernel = kernels_named(op)[0]
    if not kernel.is_complete:
        raise XrefError(f"xref has no answer for some outputs of {kernel.name}")
    if file.suffix != ".py" or file.name.startswith("_"):
        raise XrefError(f"TTK loads only .py files that do not start with _, and not {file.name}")
    names = [slot.name + "_" * keyword.iskeyword(slot.name) for slot in kernel.slots]
    text = _TEXT.format(
        name=kernel.name,
        variable=EXACT_ONLY,
        client=inspect.getsource(plugin_client),
        python=sys.executable,
        refs=refs,
        prefer=prefer,
        parameters=", ".join([*names[:1], *(f"{name}=None" for name in names[1:]), "**kwargs"]),
        inputs=", ".join(names),
    )
    with made_for_use(file.parent):
        write_text(file, text, replacing=overwrite)
    return kernel


def serve() -> None:
    """Answers a generated plugin on standard input and output, until that hangs up."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a framework prints is no reply
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            pickle.dump(_reply_to(pickle.load(sys.stdin.buffer)), replies, protocol=4)
            replies.flush()


def _reply_to(request: Sequence[Any]) -> tuple[str | None, Any]:
    """An error, or else the outputs."""
    if request[0] != plugin_client.PROTOCOL:
        return "this plugin is from another version of xref; write it again", None
    try:
        _, name, inputs, keywords, choice = plugin_client.unpacked(
            request, lambda dtype: numpy_dtype(dtypes.canonical(dtype))
        )
        return None, plugin_client.packed(answer(name, inputs, keywords, xref.golden, **choice))
    except Exception as error:  # it costs TTK one row, and not the rest
        return str(error) if isinstance(error, XrefError) else repr(error), None


def answer(
    name: str,
    inputs: Sequence[Any],
    keywords: Mapping[str, Any],
    verified: Callable[..., Any],
    **choice: Any,
) -> list[Array]:
    """The outputs for a call from TTK. `verified` is `xref.golden`, and `choice` its options.

    Plugins that earlier versions wrote call this in TTK's own process.
    """
    paired = "complex32" in tensors_in(keywords.get("input_dtypes") or ())
    arrays = each_tensor(inputs, _from_pairs if paired else lambda x: under_own_name(np.asarray(x)))
    call = _call(name, tuple(list(a) if isinstance(a, tuple) else a for a in arrays), keywords)
    if not call.problem.attrs.get("dtype"):
        # TTK may pass promoted inputs, and then wants no result that is narrowed to the output.
        names = [array.dtype.name for array in call.problem.data()]
        outputs = tensors_in(keywords.get("output_dtypes") or ())
        wider = out_dtype_for(call.kernel.operator, call.kernel, names, outputs, only_wider=True)
        call = replace(call, out_dtype=wider)
    problem = call.problem
    try:
        if os.environ.get(EXACT_ONLY, "0") not in ("", "0"):
            outputs = [output.array for output in call.expectation.outputs]
        else:
            golden = verified(
                problem.op.name,
                *problem.inputs,
                **choice,
                **problem.attrs,
                out_dtype=problem.out_dtype,
            )
            outputs = golden if isinstance(golden, list) else [golden]
            if call.kernel.works_in and not problem.out_dtype:
                outputs = [convert(array, problem.typing().working) for array in outputs]
    except Invalid as invalid:
        raise XrefError(f"invalid case: {invalid}") from None
    declared = iter(tensors_in(keywords.get("output_dtypes") or ()))
    return [_as_declared(array, next(declared, None), paired) for array in call.returned(outputs)]


def _call(name: str, inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> Call:
    formats, logical = (
        tensors_in(keywords.get(key) or ()) for key in ("input_formats", "input_ori_formats")
    )
    dtype = next(iter(tensors_in(keywords.get("output_dtypes") or ())), None)
    objections = []
    for kernel in kernels_named(name):
        call = Call(kernel, inputs, values_for(kernel, keywords), dtype)
        try:
            check_layouts(kernel, call.attrs, zip_longest(formats, logical))
            if call.problem:
                return call
        except Unmapped as error:
            objections.append(error)
    raise Unmapped(f"{name}: {objections[0]}")


def _from_pairs(given: Any) -> Array:
    array = np.asarray(given)
    if array.dtype != np.float16:
        return array
    return convert(
        complex_from(array[..., 0].astype(float), array[..., 1].astype(float)), "complex64"
    )


def _as_declared(array: Array, dtype: str | None, paired: bool) -> Array:
    """Floats keep their precision, as TTK expects; the width of an index is the row's choice."""
    if paired and array.dtype.kind in "cf":
        parts = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
        return convert(parts, "float16")
    if dtype in dtypes.INTEGERS and array.dtype.name in dtypes.INTEGERS:
        return convert(array, dtype)
    return array
