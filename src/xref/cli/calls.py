"""`xref compare --call`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xref.cli import options
from xref.cli.typed_case import typed_tensors
from xref.errors import XrefError
from xref.records.shapes import parse_shape

if TYPE_CHECKING:
    from xref.base.arrays import Array
    from xref.engine.calls import UserCall


def typed_calls(texts: Sequence[str]) -> list["UserCall"]:
    pairs = [[part.strip() for part in text.partition("=")[::2]] for text in texts]
    for text, pair in zip(texts, pairs, strict=True):
        if not all(pair):
            raise XrefError(f"bad call {text!r}: write it as torch=torch.special.airy_ai")
    from xref.engine.calls import UserCall
    from xref.runtime.pool import references_named

    calls: list[UserCall] = []
    for name, target in pairs:
        (reference,) = references_named([name])
        earlier = sum(call.reference == reference for call in calls)
        calls.append(
            UserCall(reference.name + f"#{earlier + 1}" * bool(earlier), reference, target)
        )
    return calls


def typed_inputs(
    shape_texts: Sequence[str], dtype_texts: Sequence[str], value_texts: Sequence[str], seed: int
) -> list["Array"]:
    """One for each shape or list of values, since a callable has no signature to go by."""
    shapes = list(map(parse_shape, shape_texts))
    names = options.dtypes_in(dtype_texts)
    if not (shapes or value_texts):
        raise XrefError("--call needs a --shape or --values for each input")
    from xref.numerics.value import check_size
    from xref.records.literals import array_of
    from xref.spec.draw import Draw

    tensors = typed_tensors(shapes, value_texts)
    names = (names or ["float32"]) * (len(tensors) if len(names) < 2 else 1)
    if len(names) != len(tensors):
        raise XrefError(f"{len(names)} dtypes for {len(tensors)} inputs: give one, or one for each")
    inputs = []
    for number, (tensor, dtype) in enumerate(zip(tensors, names, strict=True)):
        check_size(tensor.shape)
        if tensor.values is None:
            inputs.append(Draw(tensor.shape, dtype, {}, {}, (seed, number)).usual())
        else:
            inputs.append(array_of(tensor.values, dtype).reshape(tensor.shape))
    return inputs
