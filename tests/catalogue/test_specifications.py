"""What must hold of every operator's specification."""

import random

import numpy as np
import pytest

from planted_faults import piece_of
from support import OPERATORS, for_each, judge_of, sampled, small_cases
from xref.base import dtypes
from xref.engine import materialise
from xref.errors import Invalid
from xref.numerics.rounding import convert, widest
from xref.ops import catalogue
from xref.oracle import expect
from xref.records.result import Status
from xref.spec.cases import example_case
from xref.spec.sample import Sort

# One dtype for each path through the oracle.
DTYPES = ("float32", "float64", "bfloat16", "complex64", "int8", "uint64", "bool")


@for_each([op for op in OPERATORS if op.examples or not op.derivation])
def test_the_examples_from_the_definition_hold(op):
    assert op.examples, "an operator needs an example that was worked out without xref"
    for example in op.examples:
        outputs = expect(materialise(example_case(op, example))).outputs
        gives = example.gives if isinstance(example.gives, tuple) else (example.gives,)
        for output, wanted in zip(outputs, gives, strict=True):
            if not (output.by_property and wanted is None):
                assert_example_output(output, np.array(wanted, object))


def assert_example_output(output, wanted):
    assert output.array.shape == wanted.shape
    is_open = np.equal(wanted, None)
    assert is_open.any() == (output.open_elements is not None)
    if is_open.any():
        np.testing.assert_array_equal(output.open_elements, is_open)
    actual, wanted = output.array[~is_open], wanted[~is_open]
    if actual.dtype.name not in dtypes.INEXACT:
        assert actual.tolist() == wanted.tolist()
        return
    wanted = convert(wanted.astype(widest(actual).dtype), actual.dtype.name)
    for part in (np.real, np.imag):
        got, want = part(widest(actual)), part(widest(wanted))
        np.testing.assert_allclose(got, want, rtol=1e-6)
        if piece_of(output).signed_zero:
            fixed = (want == 0) & ~signs_left_open(output, part)[~is_open]
            np.testing.assert_array_equal(np.signbit(got[fixed]), np.signbit(want[fixed]))


def signs_left_open(output, part):
    latitude = piece_of(output).elements(np.arange(output.size)).latitude
    return (latitude[:, 0 if part is np.real else -1] != 0).reshape(output.array.shape)


@for_each(OPERATORS)
def test_generated_cases_are_valid_as_labelled_and_their_own_answer_is_ok(op):
    assert op.definition
    seen = set()
    first, *others = [name for name in DTYPES if name in op.dtypes] or op.dtypes[:1]
    # A seeded sample. A sweep tries them all, and reports where xref itself fails.
    for dtype in [first, *random.Random(op.name).sample(others, min(len(others), 1))]:
        cases = [*small_cases(op, dtype)]
        seen.update(made.sort for made in cases)
        for made in sampled(cases, 5):
            if made.sort is Sort.INVALID:
                with pytest.raises(Invalid):
                    judge_of(made.case)
                continue
            try:
                judge = judge_of(made.case)
            except Invalid:
                # A derived case may plant a value that the operator forbids; a sample may not.
                assert " in " in made.case.name, made.case.name
                continue
            answer = [output.array for output in judge.expectation.outputs]
            assert judge.verdict(answer).status is Status.OK, made.case.name
    assert {Sort.ORDINARY, Sort.EDGE} <= seen


def test_no_spelling_names_two_operators():
    owners = {}
    for op in OPERATORS:
        for spelling in (op.name, *op.aliases):
            owner = owners.setdefault(catalogue.spelling_key(spelling), op.name)
            assert owner == op.name, spelling
