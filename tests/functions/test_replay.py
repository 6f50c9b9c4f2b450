"""Every operator gives the same answer as a node of a graph, whole and in tiles."""

from itertools import islice

import numpy as np
import pytest

from support import sampled
from xref.base import dtypes
from xref.base.arrays import dtype_of
from xref.base.graph import Recorder
from xref.engine import checked, materialise
from xref.errors import Invalid, XrefError
from xref.graph.nodes import gradient_of, has_a_gradient, takes_a_list
from xref.graph.precision import StepPrecision
from xref.graph.results import Result
from xref.graph.steps import NodeStep
from xref.graph.tracing import case_of
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.error_model import Error, ErrorModel
from xref.numerics.rounding import widest
from xref.numerics.value import Value
from xref.ops import catalogue
from xref.oracle import expect, tiles
from xref.spec.answer import outputs_of
from xref.spec.cases import case_of as case_of_sample
from xref.spec.cases import usual_dtype
from xref.spec.derive import spread_out
from xref.spec.sample import Sort, samples_for
from xref.spec.signature import Role

OPERATORS = [op for op in catalogue.built_in().values() if not op.is_foreach]
# Elementwise operators are all cut and called alike.
CUT = [op for n, op in enumerate(OPERATORS) if not op.elementwise or n % 8 == 0]
OF_FLOATS = [op for op in OPERATORS if usual_dtype(op) == "float32" and op.signature.tensors]


def as_graph(problem, outputs):
    """With a step before each floating operand, so that the node's regions are asked of another."""
    recorder = Recorder("f", line="f.py:1")
    inputs = problem.arguments(lambda parameter, x: recorder.input(parameter.name, x))

    def copied(x):
        if isinstance(x, list):
            return [*map(copied, x)]
        is_float = x is not None and x.dtype in dtypes.FLOATS
        return recorder.call("positive", [x], {}, (x.shape, x.dtype))[0] if is_float else x

    results = [(output.shape, dtype_of(output.form)) for output in outputs]
    called = recorder.call(problem.op.name, [*map(copied, inputs)], problem.attrs, *results)
    return case_of(recorder.finish(called, 0), as_graph=True)


def ordinary_problems(op, dtype, most):
    samples = [s for s in samples_for(op.samples, dtype) if s.sort is Sort.ORDINARY]
    problems = (materialise(checked(case_of_sample(op, s, dtype))) for s in samples)
    return [*islice((p for p in problems if sum(x.size for _, x in p.tensors()) <= 2000), most)]


def compare(op, dtype, most, monkeypatch):
    for problem in sampled(ordinary_problems(op, dtype, most)[::-1], 2):
        try:
            outputs = expect(problem).outputs
        except (Invalid, XrefError):
            continue
        case = as_graph(problem, outputs)
        with monkeypatch.context() as patched:
            patched.setattr(
                tiles,
                "TILE",
                max(max(x.size for x in case.tensors()) // 5, 8) if case.inputs else 8,
            )
            replayed = expect(materialise(checked(case))).outputs
        for want, got in zip(outputs, replayed, strict=True):
            assert got.array.dtype == want.array.dtype
            size = np.nanmax(np.abs(widest(want.array)), initial=0, where=np.isfinite(want.array))
            np.testing.assert_allclose(got.array, want.array, rtol=2e-7, atol=size * 1e-12)


@pytest.mark.parametrize("op", CUT, ids=lambda op: op.name)
def test_a_node_gives_what_its_operator_does(op, monkeypatch):
    compare(op, usual_dtype(op), 1 if op.elementwise else 2, monkeypatch)


@pytest.mark.parametrize("op", OF_FLOATS, ids=lambda op: op.name)
def test_a_node_carries_the_errors_of_its_operands(op):
    if not (problems := ordinary_problems(op, "float32", 1)):
        pytest.skip("it has no small case")
    (problem,) = problems
    outputs = expect(problem).outputs
    step = NodeStep(as_graph(problem, outputs).graph.nodes[-1], StepPrecision("float32"))
    generator, share = np.random.default_rng(0), 1e-4

    def operand(array, is_disturbed):
        if array.dtype.kind != "f":
            return Result.of_input(array)
        error = widest(array) * share
        if is_disturbed:
            return Result(Value(array + error * generator.standard_normal(array.shape)))
        return Result(Value(widest(array), Error(None, error**2)))

    with Arithmetic(Tier.FLOAT64, ErrorModel("float32", tracks_bound=False)).active():
        modelled, disturbed = (
            step.run([operand(array, way) for _, array in problem.tensors()], step.attrs)
            for way in (False, True)
        )
    for ours, theirs in zip(modelled, disturbed, strict=True):
        if isinstance(value := ours.value, Value) and value.shape == theirs.value.shape:
            variance = 0 if value.error.variance is None else value.error.variance
            assert not (np.abs(theirs.value.data - value.data) > 8 * variance**0.5 + 1e-12).any()


UNDECLARED = [
    op
    for op in OF_FLOATS
    if has_a_gradient(op) and f"{op.name}_backward" not in catalogue.built_in()
    if any(tensor.role is Role.VALUE for tensor in op.signature.tensors)
    if op.name
    not in ("floor_divide", "heaviside", "hinge_embedding_loss")  # sampled at their steps
]


@pytest.mark.parametrize("op", UNDECLARED, ids=lambda op: op.name)
def test_a_gradient_that_the_catalogue_lacks_agrees_with_differences(op):
    (problem,) = ordinary_problems(op, "float32", 1)
    if expect(problem).outputs[0].dtype.kind != "f":
        pytest.skip("its result is no real number")
    normal = np.random.default_rng(0).standard_normal
    tensors = [x for parameter, x in problem.tensors() if parameter.role is Role.VALUE]
    directions = {id(x): normal(x.shape) for x in tensors}

    def moved(step):
        return problem.arguments(
            lambda p, x: Value(x + step * directions[id(x)]) if p.role is Role.VALUE else x
        )

    def forward(step):
        given = spread_out(moved(step)) if op.elementwise else moved(step)
        return outputs_of(op.formula(*given, **problem.attrs))[0].value.data

    with Arithmetic(Tier.FLOAT64, without_errors("float32")).active():
        inputs = moved(0)[0] if takes_a_list(op) else moved(0)
        upstream = normal(forward(0).shape)
        found = gradient_of(op, len(inputs)).formula(Value(upstream), *inputs, **problem.attrs)
        slope = (upstream * (forward(1e-7) - forward(-1e-7))).sum() / 2e-7
    shares = (out.value.data * directions[id(x)] for out, x in zip(found, tensors, strict=True))
    assert sum(map(np.sum, shares)) == pytest.approx(slope, rel=1e-4, abs=1e-6)
