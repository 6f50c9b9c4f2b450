"""Shapes as people type them. Nothing here imports NumPy."""

import re
import unicodedata

from xref.errors import XrefError


def parse_shape(text: str) -> tuple[int, ...]:
    """From `2,3`, `2x3`, `(2, 3)`, `[2,3]` or `torch.Size([2, 3])`. Nothing is a scalar's."""
    plain = unicodedata.normalize("NFKC", text).strip()
    plain = re.sub(r"^(?:torch\.Size|(?:tf\.)?TensorShape)\((.*)\)$", r"\1", plain).strip()
    bare = re.sub(r"^\((.*)\)$|^\[(.*)\]$", r"\1\2", plain).strip()
    sizes = [size.strip() for size in re.split("[,xX*\u00d7]", bare.removesuffix(","))]
    if not bare:
        return ()
    if not all(re.fullmatch("[0-9]{1,19}", size) for size in sizes):
        raise XrefError(f"bad shape {text!r:.80}: sizes are whole numbers from 0 up, as in 2,3")
    if any(size != str(int(size)) for size in sizes):  # as in 1,024
        raise XrefError(f"bad shape {text!r:.80}: write sizes without leading zeros or separators")
    return tuple(map(int, sizes))
