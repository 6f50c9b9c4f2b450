"""The call of a user's function that a command line describes."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from xref.base.dtypes import bits_of
from xref.cli import options
from xref.cli.typed_case import typed_tensors
from xref.errors import XrefError
from xref.records.nibbles import Nibbles
from xref.records.out_dtype import parse_out_dtype
from xref.records.shapes import parse_shape

if TYPE_CHECKING:
    from xref.engine import Engine
    from xref.engine.function_case import FunctionCall
    from xref.records.case import Input

Texts = Sequence[str] | None
_T = TypeVar("_T")


def typed_arguments(what: str, shapes: Texts, dtypes: Texts, values: Texts) -> list["Input"]:
    """One for each shape or list of values, since a function has no signature to go by."""
    parsed, names = [*map(parse_shape, shapes or ())], options.dtypes_in(dtypes)
    if not (parsed or values):
        raise XrefError(f"{what} needs a --shape or --values for each input")
    tensors = typed_tensors(parsed, values or ())
    pairs = zip(tensors, _for_each(names or ["float32"], len(tensors), "dtypes"), strict=True)
    return [replace(tensor, dtype=dtype) for tensor, dtype in pairs]


def stored_arguments(
    files: Sequence[Path | None], shapes: Texts, dtypes: Texts, nibbles: Nibbles
) -> list["Input"]:
    """A file that does not tell its shape or its dtype is told by the flags."""
    from xref.files.tensors import is_opaque, stored_tensors
    from xref.records.case import Input

    if not files or None in files:
        raise XrefError("--reference needs a file with --input for each of its tensors")
    sizes = _for_each([*map(parse_shape, shapes or ())] or [None], len(files), "shapes")
    names = _for_each([*options.dtypes_in(dtypes)] or [None], len(files), "dtypes")
    arguments = []
    for file, shape, dtype in zip(filter(None, files), sizes, names, strict=True):
        if len(stored := stored_tensors(file)) != 1:
            raise XrefError(f"{file}: holds {len(stored)} tensors; give one file for each input")
        (array,) = stored.values()
        if dtype is None and is_opaque(array):
            raise XrefError(f"{file} does not tell its dtype: give each input's with --dtype")
        if shape is None and file.suffix.lower() == ".bin":
            raise XrefError(f"{file} does not tell its shape: give each input's with --shape")
        name = dtype or options.dtypes_in([array.dtype.name])[0]
        order = nibbles if bits_of(name) == 4 else None
        shape = array.shape if shape is None else shape
        arguments.append(Input(shape, name, file=file, nibbles=order))
    return arguments


def _for_each(given: Sequence[_T], count: int, what: str) -> Sequence[_T]:
    if len(given) not in (1, count):
        raise XrefError(f"{len(given)} {what} for {count} inputs: give one, or one for each")
    return [*given] * (count // len(given))


def typed_call(
    engine: "Engine",
    target: str,
    framework: str | None,
    arguments: Sequence["Input"],
    settings: list[str] | None,
    seed: int = 0,
    out_dtype: str | None = None,
) -> "FunctionCall":
    from xref.engine.function_case import FunctionCall
    from xref.engine.functions import WorkerFunction, reference_for

    keywords = options.parse_attributes(settings)
    (worker,) = engine.started([reference_for([target], engine, framework)])
    function, cast_to = WorkerFunction(target, worker), parse_out_dtype(out_dtype)
    call = FunctionCall(function, tuple(arguments), keywords, seed, cast_to)
    return call.with_valid_indices()


def typed_words(target: str, flags: Mapping[str, Texts]) -> list[str]:
    """The words of a shell line that gives them again."""
    from xref.report.screen import option

    given = [option(flag, text) for flag, texts in flags.items() for text in texts or ()]
    return [shlex.quote(target), *given]
