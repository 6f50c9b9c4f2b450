"""Operators that follow from another: its gradient, and its form for tensor lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import Unpack

from xref.base import dtypes
from xref.errors import Invalid
from xref.numerics.arithmetic import Arithmetic, Tier, without_errors
from xref.numerics.gradient import pull_back
from xref.numerics.value import Value, exactly
from xref.records.case import Input
from xref.records.out_dtype import for_each_output
from xref.spec import accuracy as rules
from xref.spec.accuracy import Rule
from xref.spec.answer import Latitude, Output, outputs_of
from xref.spec.checks import broadcast, require
from xref.spec.declare import Traits
from xref.spec.operator import Derivation, Formula, Operator
from xref.spec.problem import Problem
from xref.spec.sample import Sample, Samples, Sort, samples_for
from xref.spec.signature import Parameter, Role
from xref.spec.tiling import by_elements, of_gradient

_MOST_GRADIENT_ELEMENTS = 200_000


def backward(
    op: Operator,
    *,
    derivative: Formula | None = None,
    kinks: Formula | None = None,
    constant: Sequence[str] = (),
    accuracy: Rule | None = None,
    **traits: Unpack[Traits],
) -> Operator:
    """`X_backward(grad, *inputs)`: the gradient of X's first output for each of its data inputs.

    It is the chain rule on X's formula, unless `derivative(x, **attrs)` gives the derivative of a
    unary operator in a better form. `kinks(*inputs, **attrs)` masks the places, in the shape of the
    inputs, where there is no derivative and so only a customary choice; or lists such a mask
    for each gradient. `constant` names the inputs that get no gradient.
    """
    tensors = op.signature.tensors
    unary = op.elementwise and len(tensors) == 1
    differentiable = tuple(
        n for n, p in enumerate(tensors) if p.role is Role.VALUE and p.name not in constant
    )

    def formula(grad: Value, *inputs: Any, **attrs: Any) -> list[Output]:
        if derivative:
            op.formula(*(x.reshape(x.size)[:0] for x in inputs), **attrs)  # checks the attributes
            gradients = [grad * derivative(*inputs, **attrs).conj()]
        else:
            gradients = _chain_rule(op, differentiable, grad, inputs, attrs)
        if not kinks:
            return [Output(gradient) for gradient in gradients]
        at_kink = kinks(*(spread_out(inputs) if op.elementwise else inputs), **attrs)
        masks = at_kink if isinstance(at_kink, list) else [at_kink] * len(gradients)
        pairs = zip(gradients, masks, strict=True)
        return [Output(g, customary=mask is True or folded(mask, g.shape)) for g, mask in pairs]

    if op.accuracy in (rules.SELECTED, rules.ACCUMULATED) and not unary:
        usual = rules.ACCUMULATED
    else:
        usual = rules.CONDITIONED if unary else rules.PROPAGATED
    fields: dict[str, Any] = {
        "name": f"{op.name}_backward",
        "definition": f"The gradient of {op.name} for "
        f"{', '.join(tensors[n].name for n in differentiable)}, given grad for its output.",
        "dtypes": [dtype for dtype in op.dtypes if dtype in dtypes.FLOATS],
        "domain": _domains(op),
        "nonfinite": Latitude.CUSTOMARY,
        "masked": op.masked,
        "tiling": by_elements
        if unary
        else op.tiling and partial(of_gradient, op.tiling, differentiable),
        "open_points": "Gradients at NaN or infinity."
        + (" The choice of subgradient where there is no derivative." if kinks else ""),
        "aliases": [f"{alias}_backward" for alias in op.aliases],
        **traits,
    }
    if fields["nonfinite"] is Latitude.FIXED and "open_points" not in traits:
        fields["open_points"] = ""
    return Operator(
        formula=formula,
        signature=replace(op.signature, tensors=(Parameter("grad", Role.VALUE), *tensors)),
        accuracy=accuracy or usual,
        samples=partial(_backward_samples, op),
        elementwise=unary,
        derivation=Derivation("backward", op, differentiable),
        **fields,
    )


def _chain_rule(
    op: Operator,
    differentiable: Sequence[int],
    grad: Value,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
) -> list[Value]:
    present = [n for n in differentiable if inputs[n] is not None]

    def forward(*leaves: Value) -> Value:
        replaced = dict(zip(present, leaves, strict=True))
        arguments = [replaced.get(n, x) for n, x in enumerate(inputs)]
        returned = op.formula(*(spread_out(arguments) if op.elementwise else arguments), **attrs)
        output = outputs_of(returned)[0].value
        assert isinstance(output, Value)
        return output

    def upstream(output: Value) -> Value:
        wanted = list(output.shape)
        require(grad.shape == output.shape, f"grad must have the output's shape, {wanted}")
        return grad

    return pull_back(forward, [inputs[n] for n in present], upstream)


def spread_out(inputs: Sequence[Any]) -> list[Any]:
    """The inputs broadcast to one shape, as an elementwise formula expects them."""
    shape = broadcast(*(x.shape for x in inputs if x is not None))

    def spread(x: Any) -> Any:
        if x is None or x.shape == shape:
            return x
        return x.broadcast_to(shape) if isinstance(x, Value) else np.broadcast_to(x, shape)

    return list(map(spread, inputs))


def folded(mask: Any, shape: tuple[int, ...]) -> Any:
    """Which elements of a broadcast operand the mask touches."""
    mask = np.asarray(mask)
    padded = (1,) * (mask.ndim - len(shape)) + shape
    mask = mask.reshape((1,) * (len(padded) - mask.ndim) + mask.shape)
    axes = tuple(n for n, size in enumerate(padded) if mask.shape[n] not in (size, 1))
    return np.broadcast_to(mask.any(axes, keepdims=True), padded).reshape(shape)


def _domains(op: Operator) -> dict[str, Any]:
    named = {tensor.name: op.domain_of(tensor.name) for tensor in op.signature.tensors}
    return {name: domain for name, domain in named.items() if domain is not None}


def output_shape(op: Operator, sample: Sample) -> tuple[int, ...]:
    """The shape of the operator's first output, found by running its formula on a stand-in."""
    inputs = [given for given in sample.inputs if isinstance(given, Input)]
    if op.elementwise:
        return broadcast(*(given.view_shape for given in inputs))

    def stand_in(parameter: Parameter, given: Any) -> Any:
        if given is None:
            return None
        if parameter.role is Role.VALUE:
            return exactly(np.ones(given.view_shape))
        dtype = bool if parameter.role is Role.MASK else np.int64
        if given.values is not None:
            return np.array(given.values, dtype).reshape(given.shape)
        return np.full(given.view_shape, given.fill or 0, dtype)

    attrs = op.signature.with_defaults(op.signature.read_attributes(sample.attrs))
    with Arithmetic(Tier.FLOAT64, without_errors("float32")).active():
        arguments = map(stand_in, op.signature.tensors, sample.inputs)
        return outputs_of(op.formula(*arguments, **attrs))[0].value.shape


def _backward_samples(op: Operator, dtype: str) -> Iterator[Sample]:
    first = None
    for sample in samples_for(op.samples, dtype):
        inputs = [given for given in sample.inputs if isinstance(given, Input)]
        if sample.sort is Sort.INVALID or any(x.size > _MOST_GRADIENT_ELEMENTS for x in inputs):
            continue
        if sample.label == "mixed dtypes":
            continue
        try:
            shape = output_shape(op, sample)
        except Invalid:
            continue
        first = first or sample.but(inputs=(Input((*shape, 2, 3)), *sample.inputs))
        # At probing values a gradient of one shows the derivative itself.
        probing = op.elementwise and not all(given.is_seeded for given in inputs)
        yield sample.but(inputs=(Input(shape, fill=1 if probing else None), *sample.inputs))
    if first:
        yield first.invalid("grad of another shape")


def foreach(op: Operator, samples: Samples | None = None, **traits: Unpack[Traits]) -> Operator:
    """`foreach_X`: X on the first tensor of each list, then on the second, and so on.

    It keeps X's formula, which the oracle applies to one row of the lists at a time.
    """
    tensors = tuple(replace(tensor, is_list=True) for tensor in op.signature.tensors)
    fields: dict[str, Any] = {
        "name": f"foreach_{op.name}",
        "definition": f"{op.name} on each tensor of a list. {op.definition}",
        "signature": replace(op.signature, tensors=tensors),
        "samples": samples or partial(_foreach_samples, op),
        "elementwise": False,
        "aliases": [f"foreach_{alias}" for alias in op.aliases],
        "examples": (),
        "derivation": Derivation("foreach", op),
        "split": _rows,
        **traits,
    }
    return replace(op, **fields)


def _rows(problem: Problem) -> list[Problem]:
    assert problem.op.derivation
    lists = [given for given in problem.inputs if isinstance(given, list)]
    require(len(set(map(len, lists))) == 1, "the tensor lists differ in length")
    base = problem.op.derivation.base
    out_dtypes = for_each_output(problem.out_dtype, [True] * len(lists[0]))
    rows = zip(zip(*lists, strict=True), out_dtypes, strict=True)
    return [Problem(base, row, problem.attrs, out_dtype) for row, out_dtype in rows]


def _foreach_samples(op: Operator, dtype: str) -> Iterator[Sample]:
    samples = samples_for(op.samples, dtype)
    count, attrs = len(op.signature.tensors), samples[0].attrs
    yield Sample(*[[(4, 16), (259,), (3,)]] * count, **attrs)
    yield Sample(*[[(), (0, 3), (4, 16)]] * count, **attrs).edge("a scalar and an empty tensor")
    for sample in samples[1:]:
        if len({getattr(given, "shape", None) for given in sample.inputs}) == 1:
            yield sample.but(inputs=tuple((given,) for given in sample.inputs))
    if count > 1:
        lists = [[(3,)], *[[(3,), (3,)]] * (count - 1)]
        yield Sample(*lists, **attrs).invalid("lists of different lengths")
