"""Small tools that several test modules share."""

import numpy as np
import pytest

from xref import catalogue
from xref.diff import Judge
from xref.engine import checked, pose
from xref.model.case import Case, Input
from xref.oracle import expect
from xref.spec.cases import generate

OPERATORS = list(catalogue.operators().values())


def for_each(operators):
    """Parametrises over operators, so that `-k family` and `-k name` both select."""
    return pytest.mark.parametrize(
        "op", operators, ids=lambda op: f"{catalogue.family_of(op)}-{op.name}"
    )


def literal(values, dtype="float32"):
    flat = np.array(values, object)
    return Input(flat.shape, dtype, values=tuple(flat.ravel()))


def case(op, *inputs, **attrs):
    return checked(Case(op, tuple(inputs), attrs))


def judge_of(made):
    return Judge(expect(pose(made)))


def small_cases(op, dtype, sorts=None, most_elements=1000):
    for made in generate(op, dtype):
        if sum(tensor.size for tensor in made.case.tensors()) <= most_elements:
            if sorts is None or made.sort in sorts:
                yield made
