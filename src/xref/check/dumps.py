"""A device's or a golden's dump, read as the outputs of one case."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xref import catalogue, dtypes
from xref.errors import XrefError
from xref.files.tensors import from_bytes, is_opaque, naming, other_size, stored_tensors
from xref.model.case import Case, Input
from xref.numerics.rounding import Array, convert, widest
from xref.oracle import Expected
from xref.spec.cases import each_input
from xref.spec.signature import Parameter
from xref.wire import numpy_dtype

_CHUNK = 1 << 16


def with_input_files(case: Case, files: Sequence[Path]) -> Case:
    """The case with these files as its tensors' data, in place of the values that it describes."""
    count = len(list(case.tensors()))
    if not files:
        return case
    if len(files) != count:
        raise XrefError(f"{len(files)} files for --input, but the case has {count} tensors")
    remaining = iter(files)

    def from_file(parameter: Parameter, tensor: Input) -> Input:
        plain = Input(tensor.shape, tensor.dtype, file=next(remaining))
        return replace(plain, permute=tensor.permute, flip=tensor.flip)

    return each_input(catalogue.find(case.op), case, from_file)


def read_runs(files: Sequence[Path], expected: Sequence[Expected]) -> list[list[Array]]:
    """The outputs of each run. The files' tensors follow one another, run after run."""
    stored = [(file, array) for file in files for array in _outputs_in(file, len(expected))]
    count = len(expected)
    if not stored or len(stored) % count:
        listed = ", ".join(map(str, files))
        raise XrefError(f"{listed}: {len(stored)} tensors, but the case has {count} outputs")
    arrays = []
    for number, (file, array) in enumerate(stored):
        with naming(file):
            arrays.append(_fitted(array, expected[number % count]))
    return [arrays[start : start + count] for start in range(0, len(arrays), count)]


def read_answer(files: Sequence[Path], expected: Sequence[Expected]) -> list[Array] | None:
    """The outputs of a golden or a third party, if there are files."""
    runs = read_runs(files, expected) if files else []
    if len(runs) > 1:
        raise XrefError("--golden and --third-party each take one file for each output")
    return runs[0] if runs else None


def in_output_dtype(array: Array, expected: Array, *, rounding: bool) -> Array:
    """A wider array in the output's dtype: always if `rounding`, else only if nothing is lost."""
    ours, theirs = expected.dtype.name, array.dtype.name
    same_sort = (ours in dtypes.COMPLEX, ours in dtypes.FLOATS) == (
        theirs in dtypes.COMPLEX,
        theirs in dtypes.FLOATS,
    )
    if not same_sort or ours == theirs or array.itemsize < expected.itemsize:
        return array
    # NumPy has no bfloat16, so a dump of one often comes as float32.
    if not (rounding or ours in dtypes.ML_DTYPES):
        return array
    may_lose = rounding and ours in dtypes.INEXACT
    narrowed, start = np.empty(array.size, expected.dtype), 0
    for (chunk,) in in_chunks(array):
        part = convert(chunk, ours)
        if not (may_lose or np.array_equal(widest(part), widest(chunk), equal_nan=True)):
            return array
        narrowed[start : start + part.size] = part
        start += part.size
    return narrowed.reshape(array.shape)


def in_chunks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """The same flat piece of each array, piece after piece, so that no whole copy is made."""
    flat = [array.reshape(-1) if array.flags.c_contiguous else array.flat for array in arrays]
    for start in range(0, arrays[0].size, _CHUNK):
        yield tuple(each[start : start + _CHUNK] for each in flat)


def _outputs_in(file: Path, count: int) -> list[Array]:
    stored = stored_tensors(file)
    # A golden bundle keeps the inputs in the same file.
    names = [name for name in stored if name.startswith("output")] or list(stored)
    if all(re.fullmatch(r"output_?\d+", name) for name in names):
        names.sort(key=lambda name: (len(name), name))  # by number, however they were saved
    if len(names) > count:
        raise XrefError(f"{file}: holds {', '.join(stored)}, but the case has {count} output(s)")
    return [stored[name] for name in names]


def _fitted(array: Array, expected: Expected) -> Array:
    """The dump in the output's shape, with the dtype that its bytes or bit patterns stand for."""
    want = expected.array
    dtype = want.dtype.name
    if is_opaque(array):
        once = dtypes.widened(dtype)
        candidates = [dtype, "int32"] if expected.is_index else [dtype, once, dtypes.widened(once)]
        sizes = {numpy_dtype(name).itemsize * want.size: name for name in reversed(candidates)}
        if array.nbytes not in sizes:
            raise other_size(array, want.shape, dtype)
        array = from_bytes(array, sizes[array.nbytes])
    elif _holds_bit_patterns(array, want):
        array = array.view(want.dtype)
    if array.dtype.name not in dtypes.ALL:
        raise XrefError(f"holds {array.dtype}, which is no tensor's dtype")
    if array.ndim <= 1 and array.shape != want.shape:
        if array.size != want.size:
            raise XrefError(f"holds {array.size} elements, but {list(want.shape)} has {want.size}")
        return array.reshape(want.shape)
    return array


def _holds_bit_patterns(array: Array, want: Array) -> bool:
    if array.dtype.kind not in "iu" or array.itemsize != want.itemsize:
        return False
    if want.dtype == bool:
        return bool(array.view(np.uint8).max(initial=0) <= 1)
    return want.dtype.name in dtypes.ML_DTYPES
