"""The exact answers, checked by means that do not share their shortcuts."""

import gmpy2
import numpy as np

from planted_faults import piece_of
from support import OPERATORS, for_each, sampled, small_cases
from xref.base import dtypes
from xref.engine import materialise
from xref.errors import Invalid
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.rounding import widest
from xref.numerics.value import Value, exactly, where
from xref.oracle import EvalOptions, expect
from xref.spec import Latitude, accuracy
from xref.spec.answer import outputs_of
from xref.spec.derive import spread_out
from xref.spec.sample import Sort
from xref.spec.signature import Role


@for_each([op for op in OPERATORS if "float32" in op.dtypes and not op.is_foreach])
def test_float64_and_mpfr_give_the_same_answer(op):
    compared = 0
    cases = small_cases(op, "float32", (Sort.ORDINARY, Sort.EDGE), most_elements=600)
    for made in sampled(list(cases)[::2], 3):
        problem = materialise(made.case)
        try:
            usual = expect(problem)
        except Invalid:
            continue
        precise = expect(problem, EvalOptions(only_mpfr=True))
        for ours, theirs in zip(usual.outputs, precise.outputs, strict=True):
            if ours.by_property:
                continue
            compared += 1
            fixed = ... if ours.open_elements is None else ~ours.open_elements
            a, b = ours.array[fixed], theirs.array[fixed]
            if a.dtype.name in dtypes.NOT_IN_NUMPY:  # an older NumPy does not know their NaNs
                a, b = widest(a), widest(b)
            if op.accuracy is accuracy.NORMWISE and a.dtype.name in dtypes.INEXACT:
                # Elements far below the norm have only the digits that the norm leaves them.
                slack = np.abs(widest(b)[np.isfinite(b)]).max(initial=0) * 2.0**-40
                np.testing.assert_allclose(a, b, 2.0**-23, slack, err_msg=made.case.name)
            else:
                np.testing.assert_array_equal(a, b, err_msg=made.case.name)
    assert compared or all(output.by_property for output in usual.outputs)


@for_each([op for op in OPERATORS if op.is_backward])
def test_gradients_agree_with_finite_differences(op):
    """Along a random direction v, <gradient, v> is the slope of <grad, forward(x + h v)>."""
    random = np.random.default_rng(0)
    compared = 0
    for dtype in {"float64", "complex128"} & set(op.dtypes):
        for made in small_cases(op, dtype, [Sort.ORDINARY]):
            problem = materialise(made.case)
            gradients = expect(problem).outputs
            moving = [n for n in op.derivation.differentiable if problem.inputs[n + 1] is not None]
            directions = {}
            for n, gradient in zip(moving, gradients, strict=True):
                latitude = piece_of(gradient).elements(np.arange(gradient.size)).latitude
                smooth = (latitude & Latitude.CUSTOMARY == 0).all(axis=1)
                direction = random.uniform(-1, 1, (2, smooth.size)) * smooth
                direction = direction[0] + 1j * direction[1] if "complex" in dtype else direction[0]
                directions[n] = direction.reshape(gradient.array.shape)
            terms = np.concatenate(
                [(g.array.conj() * v).real.ravel() for g, v in zip(gradients, directions.values())]  # noqa: B905
            )
            slope = finite_difference(op.derivation.base, problem, dtype, directions)
            assert abs(terms.sum() - slope) <= 1e-13 * np.abs(terms).sum() + 1e-40, made.case.name
            compared += bool(terms.any())
    assert compared


def finite_difference(forward, problem, dtype, directions):
    grad, *inputs = problem.inputs
    with Arithmetic(Tier.MPFR, without_errors(dtype), precision=320).active():

        def weighted_output(step):
            arguments = [
                exactly(x) if x is not None and parameter.role is Role.VALUE else x
                for parameter, x in zip(forward.signature.tensors, inputs, strict=True)
            ]
            for n, direction in directions.items():
                arguments[n] = arguments[n] + exactly(direction) * Value(step)
            arguments = spread_out(arguments) if forward.elementwise else arguments
            output = outputs_of(forward.formula(*arguments, **problem.attrs))[0].value
            output = where(np.isinf(output.nearest()), 0, output)  # a fill, which does not move
            return (exactly(grad).conj() * output).real.sum().data[()]

        step = gmpy2.exp2(-100)
        return float((weighted_output(step) - weighted_output(-step)) / (2 * step))
