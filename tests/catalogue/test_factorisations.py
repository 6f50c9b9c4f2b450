"""Answers that are judged by their properties: every right one passes, and no other."""

import numpy as np
import pytest

from support import case, judge_of, literal
from xref.records.result import Status

GENERAL = np.array([[4.0, 1.0, -2.0], [0.5, 3.0, 1.0], [1.0, -1.0, -5.0]])
SYMMETRIC = GENERAL + GENERAL.T
ROTATION = np.array([[0.0, -2.0], [2.0, 0.0]])


def verdict(op, x, *answer):
    return judge_of(case(op, literal(x, "float64"))).verdict(answer)


def test_other_signs_and_orders_are_ok():
    q, r = np.linalg.qr(GENERAL)
    assert verdict("qr", GENERAL, -q, -r).status is Status.OK
    u, s, vh = np.linalg.svd(GENERAL)
    assert verdict("svd", GENERAL, -u, s, -vh).status is Status.OK
    w, v = np.linalg.eigh(SYMMETRIC)
    assert verdict("eigh", SYMMETRIC, w, v * [1, -1, 1]).status is Status.OK
    w, v = np.linalg.eig(GENERAL.astype(complex))
    assert verdict("eig", GENERAL, w[::-1], 1j * v[:, ::-1]).status is Status.OK
    assert verdict("eigvals", GENERAL, w[::-1]).status is Status.OK


@pytest.mark.parametrize("error", [1e-9, np.nan])
@pytest.mark.parametrize("op", ["qr", "svd", "eigh", "eig", "eigvals"])
def test_an_error_in_any_element_of_any_factor_is_wrong(op, error):
    x = SYMMETRIC if op == "eigh" else GENERAL
    judge = judge_of(case(op, literal(x, "float64")))
    outputs = judge.expectation.outputs
    for number, output in enumerate(outputs):
        for position in range(output.array.size):
            answer = [each.array.copy() for each in outputs]
            answer[number].flat[position] += error
            assert judge.verdict(answer).status is Status.WRONG, (number, position)


def test_an_eigenpair_given_twice_is_wrong():
    w, v = np.linalg.eig(GENERAL.astype(complex))
    assert verdict("eigvals", GENERAL, w[[0, 0, 2]]).status is Status.WRONG
    assert verdict("eig", GENERAL, w[[0, 0, 2]], v[:, [0, 0, 2]]).status is Status.WRONG


def test_real_eigenvalues_differ_only_if_no_imaginary_part_is_lost():
    assert verdict("eigvals", SYMMETRIC, np.linalg.eigvalsh(SYMMETRIC)).status is Status.DIFFERS
    assert verdict("eigvals", ROTATION, np.zeros(2)).status is Status.WRONG
