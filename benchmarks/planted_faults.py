"""Corrupts right answers of every operator, and counts how many the judge catches.

    python benchmarks/planted_faults.py

A fault is caught when its verdict is a finding: `imprecise` does not count. None is defined from
the judge's own limits.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine import materialise
from xref.errors import Invalid
from xref.judge import Judge
from xref.numerics.mistakes import Cause, Mistake
from xref.numerics.rounding import convert, widest
from xref.ops import catalogue
from xref.oracle import EvalOptions, Expectation, ExpectedOutput, Piece, Tracks, expect
from xref.oracle.tiles import whole
from xref.spec import Latitude, Operator
from xref.spec.cases import generate, usual_dtype
from xref.spec.problem import Problem
from xref.spec.sample import Sort
from xref.spec.signature import REQUIRED

Answer = list[Array]
_MOST_ELEMENTS = 3000
GROSS = {"zeros": 0, "the negated answer": -1, "the answer times 1.05": 1.05}


def piece_of(output: ExpectedOutput) -> Piece:
    return output.piece(whole(output.shape), Tracks())


def answer_of(expectation: Expectation) -> Answer:
    return [output.array.copy() for output in expectation.outputs]


def binding_elements(expectation: Expectation) -> Iterator[tuple[int, Array]]:
    """For each output, the flat positions at which the specification fixes the value."""
    for number, output in enumerate(expectation.outputs):
        if output.array.size and not output.by_property:
            latitude = piece_of(output).elements(np.arange(output.size)).latitude
            yield number, np.flatnonzero((latitude & ~np.uint8(Latitude.ANY_SIGN) == 0).all(axis=1))


def with_element(expectation: Expectation, number: int, position: int, new: object) -> Answer:
    answer = answer_of(expectation)
    answer[number].flat[position] = convert(np.asarray(new), answer[number].dtype.name)
    return answer


def element_faults(
    expectation: Expectation, random: np.random.Generator
) -> Iterator[tuple[str, Answer]]:
    for number, binding in binding_elements(expectation):
        output = expectation.outputs[number]
        dtype, values = output.array.dtype.name, widest(output.array).ravel()
        finite = binding[np.isfinite(values[binding])]
        if not finite.size:
            continue
        chosen = int(random.choice(finite))
        if dtype not in dtypes.INEXACT:
            old = int(output.array.flat[chosen])
            new = np.array(old - 2 if old > 0 else old + 2, object)
            yield "an integer off by two", with_element(expectation, number, chosen, new)
        else:
            share = {64: 1e-9, 32: 1e-3, 16: 0.25}.get(dtypes.format_of(dtype).bits, 1)
            new = values[chosen] + share * (np.abs(values[finite]).max() or 1)
            yield (
                "a small share of the largest value",
                with_element(expectation, number, chosen, new),
            )
        if finite[-1] == values.size - 1 and values[-1] != 0:
            yield "a dropped tail element", with_element(expectation, number, -1, 0)


def gross_faults(expectation: Expectation) -> Iterator[tuple[str, Answer]]:
    """Each floating output in turn, as a whole."""
    for number, output in enumerate(expectation.outputs):
        if output.dtype.name in dtypes.INEXACT and not output.by_property:
            for fault, factor in GROSS.items():
                answer = answer_of(expectation)
                answer[number] = convert(
                    np.asarray(widest(output.array) * factor), output.dtype.name
                )
                if not np.array_equal(answer[number], output.array, equal_nan=True):
                    yield fault, answer


def property_faults(
    expectation: Expectation, random: np.random.Generator
) -> Iterator[tuple[str, Answer]]:
    """For the outputs that have many right values, of which this is none."""
    for number, output in enumerate(expectation.outputs):
        values = widest(output.array).ravel()
        if output.by_property and values.size > 1 and np.isfinite(values).all():
            chosen = int(random.integers(values.size))
            new = values[chosen] + np.abs(values).max() + 1
            yield "a broken property", with_element(expectation, number, chosen, new)


def lost_nan(expectation: Expectation) -> Iterator[tuple[str, Answer]]:
    if any(np.isnan(widest(output.array)).any() for output in expectation.outputs):
        for number, binding in binding_elements(expectation):
            nans = binding[np.isnan(widest(expectation.outputs[number].array).ravel()[binding])]
            if nans.size:
                yield "a lost NaN", with_element(expectation, number, int(nans[0]), 0)


def misread_attributes(problem: Problem) -> Iterator[tuple[str, Answer]]:
    for name, attribute in problem.op.signature.attributes.items():
        given = problem.attrs[name]
        if name == "axis" and isinstance(given, int):
            fault, other = "a wrong axis", 1 if given == 0 else 0
        elif attribute.default is not REQUIRED and given != attribute.default:
            fault, other = "an ignored attribute", attribute.default
        else:
            continue
        try:
            yield fault, answer_of(expect(replace(problem, attrs={**problem.attrs, name: other})))
        except Invalid:
            continue


def half_precision_sums(expectation: Expectation) -> Iterator[tuple[str, Answer]]:
    """The formula again, with every sum and matrix product really accumulated in bfloat16."""
    longest = max((piece_of(o).stored.trace.longest_sum for o in expectation.outputs), default=0)
    if expectation.typing.working != "float32" or longest < 3:
        return
    narrow = Mistake(
        Cause.NARROW_TOTAL, "A running total is kept in bfloat16.", ("bfloat16", "in turn", 1)
    )
    yield (
        "half-precision accumulation",
        answer_of(expect(expectation.problem, EvalOptions(mistake=narrow))),
    )


def is_a_change(expectation: Expectation, answer: Answer) -> bool:
    """Whether a fault altered anything that the specification fixes."""
    forms = [(output.array.shape, output.array.dtype) for output in expectation.outputs]
    if forms != [(array.shape, array.dtype) for array in answer]:
        return True
    for number, binding in binding_elements(expectation):
        pair = (
            array.ravel()[binding] for array in (answer[number], expectation.outputs[number].array)
        )
        if not np.array_equal(*pair, equal_nan=answer[number].dtype.name in dtypes.INEXACT):
            return True
    return False


def trials(op: Operator, dtype: str, most_cases: int = 99) -> Iterator[tuple[str, str, bool]]:
    """The fault, the case and whether it was caught, for each fault that applies."""
    random, cases = np.random.default_rng(0), Counter()
    for made in generate(op, dtype):
        ordinary = made.sort is Sort.ORDINARY
        size = sum(tensor.size for tensor in made.case.tensors())
        if size > _MOST_ELEMENTS or not (ordinary or "nan" in made.case.name.lower()):
            continue
        cases[ordinary] += 1
        if cases[ordinary] > most_cases:
            continue
        try:
            expectation = expect(problem := materialise(made.case))
        except Invalid:
            continue
        judge = Judge(expectation)
        with np.errstate(all="ignore"):
            faults = [*lost_nan(expectation)]
            if ordinary:
                faults += [*element_faults(expectation, random), *misread_attributes(problem)]
                faults += [*half_precision_sums(expectation), *gross_faults(expectation)]
            faults = [(name, answer) for name, answer in faults if is_a_change(expectation, answer)]
            faults += property_faults(expectation, random) if ordinary else ()
        for name, answer in faults:
            is_caught = not judge.admits(answer) or judge.verdict(answer).status.is_finding
            yield name, made.case.name, is_caught


def gross_misses(op: Operator, dtype: str, most_cases: int = 99) -> Iterator[str]:
    """The gross faults that pass on ordinary cases."""
    ordinary = (made for made in generate(op, dtype) if made.sort is Sort.ORDINARY)
    for made in islice(ordinary, most_cases):
        try:
            judge = Judge(expect(materialise(made.case)))
        except Invalid:
            continue
        for fault, answer in gross_faults(judge.expectation):
            if judge.admits(answer) and is_a_change(judge.expectation, answer):
                verdict = judge.verdict(answer)
                if verdict.conclusive and verdict.status != "wrong":
                    yield f"{op.name}, {made.case.name}: {fault}"


def dtypes_to_try(op: Operator) -> Sequence[str]:
    some = ("float32", "float64", "float16", "bfloat16", "int32", "complex64")
    return [dtype for dtype in some if dtype in op.dtypes] or [usual_dtype(op)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators or families; all by default")
    parser.add_argument("--cases", type=int, default=99, help="the most of each sort and dtype")
    options = parser.parse_args()
    names = set(options.names)
    planted, caught = Counter(), Counter()
    for op in catalogue.operators().values():
        for dtype in (
            dtypes_to_try(op) if not names or names & {op.name, catalogue.family_of(op)} else ()
        ):
            for fault, case, was_caught in trials(op, dtype, options.cases):
                planted.update([fault, "all"])
                caught.update([fault, "all"] if was_caught else [])
                if not was_caught:
                    print(f"missed: {op.name}, {case}: {fault}", flush=True)
    for fault in sorted(planted, key=lambda fault: fault == "all"):
        share = caught[fault] / planted[fault]
        print(f"{fault:36}{caught[fault]:7} of {planted[fault]:6}{share:9.2%}")


if __name__ == "__main__":
    main()
