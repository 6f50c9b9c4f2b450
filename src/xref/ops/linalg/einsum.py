"""Einstein summation."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from xref.numerics.arithmetic import current
from xref.ops.common.samples import MANY_ONES
from xref.ops.linalg._products import COMPLEX_LIMITS, product_output
from xref.spec import NUMBERS, Array, Example, Output, Sample, Value, m, operator, require
from xref.spec.accuracy import ACCUMULATED
from xref.spec.tiling import PerTensor, Tiling

FAMILY = "einsum"

# A letter, or the place from the end of an axis that "..." stands for.
Labels: TypeAlias = list[str | int]
Labelled: TypeAlias = tuple[Value, Labels]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _labels(term: str, unnamed: int) -> Labels:
    match = _TERM.fullmatch(term)
    require(match, f"{term!r} is not made of letters and at most one '...'")
    assert match
    return [*match[1], *range(-unnamed if match[2] else 0, 0), *match[3]]


def _parsed(equation: str, operands: Sequence[Value]) -> tuple[list[Labelled], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(len(terms) == len(operands), f"the equation has {len(terms)} operands")
    inputs = []
    for term, x in zip(terms, operands, strict=True):
        labels = _labels(term, x.ndim - len(term.replace("...", "")))
        require(len(labels) == x.ndim, f"{term!r} does not fit an operand of rank {x.ndim}")
        inputs.append((x, labels))
    uses = Counter(label for _, labels in inputs for label in labels)
    if not arrow:
        right = "..." + "".join(sorted(c for c, n in uses.items() if isinstance(c, str) and n == 1))
    output = _labels(right, sum(isinstance(label, int) for label in uses))
    require(len(set(output)) == len(output), "the output repeats a subscript")
    require(set(output) <= set(uses), "the output has a subscript that no operand has")
    return inputs, output


def _sizes(inputs: Sequence[Labelled]) -> dict[str | int, int]:
    sizes: dict[str | int, int] = {}
    for x, labels in inputs:
        own = dict(zip(labels, x.shape, strict=True))
        require(tuple(map(own.get, labels)) == x.shape, "a diagonal needs axes of one size")
        for label, size in own.items():
            known = sizes.get(label, 1)
            require(1 in (known, size) or known == size, f"sizes {known} and {size} do not fit")
            sizes[label] = size if known == 1 else known
    return sizes


def _by_subscripts(operands: list[Array], *, equation: str) -> Tiling:
    inputs, output = _parsed(equation, operands)  # type: ignore[arg-type]
    sizes, names = _sizes(inputs), {label: f"axis {n}" for n, label in enumerate(output)}
    given = PerTensor([names.get(label) for label in labels] for _, labels in inputs)
    return Tiling([given], [[*names.values()]], math.prod(sizes[label] for label in output) + 1)


def _arranged(x: Value, labels: Labels, order: Labels) -> Value:
    """x with its axes in this order, and only the diagonal of those that share a label."""
    numbers = [order.index(label) for label in labels]
    return m.move(lambda array: np.einsum(array, numbers, list(range(len(order)))), x)


def _contracted(inputs: Sequence[Labelled], output: Labels, sizes: dict[str | int, int]) -> Value:
    """Takes in one operand at a time, by a matrix product."""
    result, held = m.exactly(np.ones((), np.int8)), Labels()
    for n, (x, labels) in enumerate(inputs):
        own = list(dict.fromkeys(labels))
        x = _arranged(x, labels, own).broadcast_to([sizes[label] for label in own])
        needed = set(output).union(*(later for _, later in inputs[n + 1 :]))
        lone = [label for label in own if label not in needed and label not in held]
        x = x.sum([own.index(label) for label in lone])
        own = [label for label in own if label not in lone]
        if n == 0:
            result, held = x, own
            continue
        batch = [label for label in held if label in own and label in needed]
        inner = [label for label in held if label not in needed]
        rows = [label for label in held if label not in own]
        columns = [label for label in own if label not in held]
        b, k, r, c = (math.prod(sizes[i] for i in part) for part in (batch, inner, rows, columns))
        left = _arranged(result, held, batch + rows + inner).reshape(b, r, k)
        right = _arranged(x, own, batch + inner + columns).reshape(b, k, c)
        held = batch + rows + columns
        result = m.matmul(left, right).reshape(*(sizes[label] for label in held))
    return _arranged(result, held, output)


@operator(
    ACCUMULATED,
    [
        Sample([(5, 19), (19, 7)], equation="ij,jk->ik"),
        Sample([(2, 5, 19), (7, 19)], equation="...ij,kj"),
        Sample([(5, 5)], equation="ii"),
        Sample([(2, 3, 4)], equation="abc->ca"),
        Sample([(5, 3), (2, 3, 4), (5, 4)], equation="bi,oij,bj->bo"),
        Sample([(5, 5), (5,)], equation="ii,i->i"),
        Sample([(5, 1), (19, 7)], equation="ij,jk->ik").edge("a subscript that broadcasts"),
        Sample([(3, 0), (0, 2)], equation="ij,jk").edge("empty inner axis"),
        Sample([(), (5,)], equation=",i").edge("scalar"),
        Sample([MANY_ONES] * 2, equation="i,i").edge("long sum"),
        Sample([(5, 19), (18, 7)], equation="ij,jk").invalid("sizes that differ"),
        Sample([(5, 19)], equation="ij->k").invalid("an unknown output subscript"),
    ],
    dtypes=NUMBERS,
    open_points=f"Infinite operands where the order of sums and products decides. {COMPLEX_LIMITS}",
    examples=[
        Example(([[1.0, 2.0], [3.0, 4.0]], [5.0, 6.0]), equation="ji,j", gives=[23.0, 34.0]),
        Example(([[1.0, 2.0], [3.0, 4.0]],), equation="ii->", gives=5.0),
    ],
    tiling=_by_subscripts,
    long=lambda n, data: Sample([data(4, n), (n, 8)], equation="ij,jk"),
)
def einsum(operands: list[Value], *, equation: str) -> Output:
    """The products of the operands' elements, summed over each subscript that the output lacks.
    Without '->' the output has the axes of '...', then the unrepeated letters in order."""
    inputs, output = _parsed(equation, operands)
    sizes, arithmetic = _sizes(inputs), current()
    summed = [label for label in sizes if label not in output]
    # Whether a kernel has a choice of partial results to store.
    staged = len(inputs) > 2 or (
        len(inputs) == 2 and any(label not in labels for _, labels in inputs for label in summed)
    )
    total = _contracted(inputs, output, sizes)
    if not (staged and arithmetic.model):
        return product_output(total)
    with arithmetic.untracked():
        terms = _contracted([(abs(x), labels) for x, labels in inputs], output, sizes)
    size = np.where(m.isfinite(terms), terms.data, 0.0)
    # In one long sum, or in another order of the stages.
    total = m.as_term(total, math.prod(sizes[label] for label in summed) + len(inputs), size)
    infinite = any(m.isinf(x).any() for x in operands)
    return Output(total, customary=(infinite or total.is_complex) and ~m.isfinite(total))
