"""`xref compare --call`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xref.errors import XrefError

if TYPE_CHECKING:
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
