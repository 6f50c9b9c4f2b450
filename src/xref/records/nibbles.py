"""The order of two 4-bit codes in a byte."""

from xref.base.backports import StrEnum


class Nibbles(StrEnum):
    LOW_FIRST = "low_first"  # as ONNX and PyTorch pack them
    HIGH_FIRST = "high_first"
