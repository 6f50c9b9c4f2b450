"""What an operator is declared with. A specification states mathematics and names no framework."""

from xref.base.arrays import Array
from xref.base.dtypes import (
    ALL,
    BOOL,
    COMPLEX,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    SIGNED,
    UNSIGNED,
)
from xref.errors import Invalid
from xref.numerics import maths as m
from xref.numerics.codes import Coding
from xref.numerics.function import Function, from_mpmath, from_scipy
from xref.numerics.value import Value
from xref.records.case import Input
from xref.spec import accuracy
from xref.spec.answer import Claim, Latitude, Output
from xref.spec.checks import axes_of, axis_of, broadcast, per_axis, require
from xref.spec.declare import elementwise, operator, reduction
from xref.spec.derive import backward, foreach
from xref.spec.draw import Draw
from xref.spec.operator import Convention, Example, Operator
from xref.spec.sample import Sample
from xref.spec.signature import Axis, Codes, DType, Index, Mask, Raw, Sizes

__all__ = [
    "ALL",
    "BOOL",
    "COMPLEX",
    "FLOATS",
    "INEXACT",
    "INTEGERS",
    "NUMBERS",
    "REALS",
    "SIGNED",
    "UNSIGNED",
    "Array",
    "Axis",
    "Claim",
    "Codes",
    "Coding",
    "Convention",
    "DType",
    "Draw",
    "Example",
    "Function",
    "Index",
    "Input",
    "Invalid",
    "Latitude",
    "Mask",
    "Operator",
    "Output",
    "Raw",
    "Sample",
    "Sizes",
    "Value",
    "accuracy",
    "axes_of",
    "axis_of",
    "backward",
    "broadcast",
    "elementwise",
    "foreach",
    "from_mpmath",
    "from_scipy",
    "m",
    "operator",
    "per_axis",
    "reduction",
    "require",
]
