"""Corrupts right answers of every operator, and counts how many the judge catches.

    python benchmarks/planted_faults.py

A fault is caught when its verdict is a finding: `imprecise` does not count.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from xref import catalogue, dtypes
from xref.diff import Judge
from xref.engine import pose
from xref.errors import Invalid
from xref.numerics import maths, products, value
from xref.numerics.arithmetic import Tier, current
from xref.numerics.rounding import Array, convert, ulp, widest
from xref.oracle import Expectation, expect
from xref.spec import Latitude, Operator
from xref.spec.cases import generate, usual_dtype
from xref.spec.problem import Problem
from xref.spec.sample import Sort
from xref.spec.signature import REQUIRED

Answer = list[Array]
_MOST_ELEMENTS = 3000


def answer_of(expectation: Expectation) -> Answer:
    return [output.array.copy() for output in expectation.outputs]


def binding_elements(expectation: Expectation) -> Iterator[tuple[int, Array]]:
    """For each output, the flat positions at which the specification fixes the value."""
    for number, output in enumerate(expectation.outputs):
        if output.array.size and not output.by_property:
            latitude = output.detail(np.arange(output.array.size)).latitude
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
        detail = output.detail(np.array([chosen]))
        if dtype not in dtypes.INEXACT:
            old = int(output.array.flat[chosen])
            step = int(detail.loose[0]) + 1
            new = np.array(old - step if old > 0 else old + step, object)
            yield "a step beyond the loose bound", with_element(expectation, number, chosen, new)
        else:
            edge = detail.exact + detail.loose
            new = edge + 2 * ulp(np.abs(edge), dtype)
            yield "a step beyond the loose bound", with_element(expectation, number, chosen, new[0])
            # This one owes nothing to the bounds, and so shows that they are not too wide.
            share = {64: 1e-9, 32: 1e-3, 16: 0.25, 8: 1}[dtypes.format_of(dtype).bits]
            new = values[chosen] + share * (np.abs(values[finite]).max() or 1)
            yield (
                "a small share of the largest value",
                with_element(expectation, number, chosen, new),
            )
        if finite[-1] == values.size - 1 and values[-1] != 0:
            yield "a dropped tail element", with_element(expectation, number, -1, 0)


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
    if (
        expectation.typing.working != "float32"
        or max(o.longest_sum for o in expectation.outputs) < 3
    ):
        return
    summed, product = value.summed, products._product

    def narrow_sum(add_up, x, terms, back):
        result = summed(add_up, x, terms, back)
        if current().tier is Tier.FLOAT64 and not x.is_complex and np.max(terms, initial=0) > 1:
            result.data = widest(np.asarray(add_up(convert(x.data, "bfloat16"))))
        return result

    def narrow_product(a, b):
        if a.dtype != np.float64 or b.dtype != np.float64:
            return product(a, b)
        return widest(convert(a[..., None] * b[..., None, :, :], "bfloat16").sum(axis=-2))

    with (
        patch.object(value, "summed", narrow_sum),
        patch.object(maths, "summed", narrow_sum),
        patch.object(products, "_product", narrow_product),
        patch("xref.oracle.evaluate._SMALL_PROBLEM", 0),
    ):
        answer = answer_of(expect(expectation.problem))
    yield "half-precision accumulation", answer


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
            expectation = expect(problem := pose(made.case))
        except Invalid:
            continue
        judge = Judge(expectation)
        with np.errstate(all="ignore"):
            faults = [*lost_nan(expectation)]
            if ordinary:
                faults += [*element_faults(expectation, random), *misread_attributes(problem)]
                faults += half_precision_sums(expectation)
            faults = [(name, answer) for name, answer in faults if is_a_change(expectation, answer)]
            faults += property_faults(expectation, random) if ordinary else ()
        for name, answer in faults:
            yield name, made.case.name, judge.verdict(answer).status.is_finding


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
