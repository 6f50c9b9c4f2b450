"""The Python functions. Their workers stay warm until the interpreter exits."""

import atexit
import inspect
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from xref.base import dtypes
from xref.base.arrays import (
    FLOAT4_PAIRS,
    Array,
    dtype_of,
    from_float4_pairs,
    numpy_dtype,
    under_own_name,
)
from xref.base.frameworks import TRACERS, framework_of, tracer_named
from xref.base.graph import leaves
from xref.commands.check.blame import judged
from xref.commands.check.dumps import matcher_for
from xref.commands.fuzz import search
from xref.commands.fuzz.results import FuzzResult
from xref.commands.fuzz.shapes import Shapes
from xref.commands.fuzz.trial import Trial
from xref.engine import Engine, checked, materialise
from xref.engine.as_written import AsWritten
from xref.errors import Inconclusive, Invalid, XrefError
from xref.graph import tracing
from xref.graph.gradient import upstream_for, with_gradients
from xref.graph.out_dtype import with_casts
from xref.graph.stability import instabilities
from xref.judge import Answer, Judge
from xref.numerics.error_model import precision_named
from xref.numerics.rounding import convert
from xref.ops import catalogue
from xref.oracle import EvalOptions, expect
from xref.oracle.memory import memory_for
from xref.records.case import Argument, Case, Input
from xref.records.out_dtype import OutDtype, parse_out_dtype
from xref.records.result import Comparison
from xref.report.check import ADVICE, diagnosis
from xref.report.comparison import describe_case, describe_instabilities
from xref.report.fuzz import CallSite, describe_finding, describe_unjudged
from xref.runtime.pool import WatchedWorker, Worker, references_named
from xref.runtime.worker import functions, kernels
from xref.spec.signature import Parameter, Role

# An operator's name, or a function of torch, NumPy or JAX tensors.
Reference: TypeAlias = str | Callable[..., Any]

_ONE_AT_A_TIME = threading.Lock()


def compare(
    op: Reference,
    /,
    *inputs: Any,
    refs: Sequence[str] | None = None,
    prefer: Sequence[str] = (),
    precision: str | None = None,
    out_dtype: Any = None,
    **attrs: Any,
) -> Comparison:
    """Runs an operator in each reference, and judges each against the exact answer.

    Inputs are arrays of any of the frameworks, lists of them for a tensor list, or None for an
    absent one. The operator's attributes go by keyword. `out_dtype` is the output's dtype, or a
    list with one for each, where that is not the operator's own. A function's result is cast.
    A function runs as it is written, and its graph in each reference.
    """
    references = references_named(None if refs is None else _names(refs))
    case, written = _case(op, inputs, attrs, out_dtype, as_graph=True), None
    if not isinstance(op, str):
        written = _as_written(op, inputs, _for_function(op, attrs, out_dtype)[0])
    with _ONE_AT_A_TIME:
        return _engine(os.getpid()).compare(
            case, references, _names(prefer), precision=precision_named(precision), written=written
        )


def _as_written(
    function: Callable[..., Any], inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> AsWritten:
    tracer = tracing.tracer_for(function, inputs, keywords)
    name = next(name for name in TRACERS if name in sys.modules and tracer_named(name) is tracer)
    reply = functions.reply_of(tracer, function, inputs, keywords)

    def worker() -> Worker:
        return _engine(os.getpid()).started(references_named([name]))[0]

    return AsWritten(reply, name, str(sys.modules[name].__version__), worker)


def golden(
    op: Reference,
    /,
    *inputs: Any,
    refs: Sequence[str] | None = None,
    prefer: Sequence[str] = (),
    out_dtype: Any = None,
    **attrs: Any,
) -> Any:
    """The verified answer of the best reference that works, as a NumPy array.

    Several outputs, and those of a tensor list, come as a list. An invalid case raises `XrefError`.
    That of a function is the exact answer, unless `refs` or `prefer` asks for frameworks.
    """
    if not isinstance(op, str) and refs is None and not prefer:
        case = checked(_case(op, inputs, attrs, out_dtype))
        exact = [x.array for x in expect(materialise(case)).outputs]
        return exact if len(exact) != 1 else exact[0]
    result = compare(op, *inputs, refs=refs, prefer=prefer, out_dtype=out_dtype, **attrs)
    if result.golden is None or result.expected is None:
        raise XrefError(f"invalid case: {result.reason}")
    pairs = zip(result.golden, result.expected, strict=True)
    outputs = [convert(array, dtype_of(expected)) for array, expected in pairs]
    is_list = isinstance(op, str) and catalogue.function(op).op.is_foreach
    return outputs if len(outputs) != 1 or is_list else outputs[0]


def assert_matches(
    actual: Any,
    op: Reference,
    /,
    *inputs: Any,
    strict: bool = False,
    precision: str | None = None,
    out_dtype: Any = None,
    **attrs: Any,
) -> None:
    """Raises AssertionError, with the diagnosis of `xref check`, if `actual` is wrong, or if these
    inputs cannot tell.

    Several outputs go in a list, with None for one that is left out, or in a dict by name.
    With `strict`, an answer that only follows another convention fails too. `precision` accepts
    float32 products that are done in "tf32" or "hf32". No framework runs.
    """
    __tracebackhide__ = True
    _assert_right(
        actual, _case(op, inputs, attrs, out_dtype), strict, precision, of_function=callable(op)
    )


def assert_gradients(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    /,
    *inputs: Any,
    grad_outputs: Any = None,
    strict: bool = False,
    precision: str | None = None,
    out_dtype: Any = None,
    **kwargs: Any,
) -> None:
    """Runs a kernel's backward pass with its framework's autodiff, and raises AssertionError if a
    gradient is not the exact one of `reference`, or if these inputs cannot tell.

    `grad_outputs` has a tensor for each floating output. By default they are seeded.
    """
    __tracebackhide__ = True
    tracer = tracing.tracer_for(kernel, reference, inputs, kwargs)
    if tracer.gradients is None:
        raise XrefError("assert_gradients needs torch or JAX tensors, as NumPy has no autodiff")
    kwargs, cast_to = _for_function(reference, kwargs, out_dtype)
    recording = tracer.trace(reference, inputs, kwargs)
    recording = replace(recording, graph=with_casts(recording.graph, cast_to))
    upstream = upstream_for(
        recording.graph, None if grad_outputs is None else _arrays(grad_outputs)
    )
    device = next((str(x.device) for x in inputs if hasattr(x, "device")), "cpu")
    tensors = [tracer.to_tensor(array, device) for array in upstream]
    _, gradients = tracer.gradients(kernel, inputs, kwargs, tensors)
    names = recording.differentiable
    if len(gradients) != len(names):
        raise XrefError(f"the kernel gives {len(gradients)} gradients, not of {', '.join(names)}")
    gradients = _in_order_of(reference, kernel, gradients)
    case = tracing.case_of(with_gradients(recording, upstream))
    _assert_right(gradients, case, strict, precision, [f"the gradient of {name}" for name in names])


def _in_order_of(reference: Any, kernel: Any, gradients: list[Any]) -> list[Any]:
    """Two modules may have the same parameters in another order. Theirs are the last gradients."""
    ours, theirs = (
        [name for name, x in getattr(module, "named_parameters", list)() if x.requires_grad]
        for module in (reference, kernel)
    )
    if not ours or sorted(ours) != sorted(theirs):
        return gradients
    by_name = dict(zip(theirs, gradients[-len(theirs) :], strict=True))
    return [*gradients[: -len(theirs)], *(by_name[name] for name in ours)]


def fuzz(
    kernel: Callable[..., Any],
    reference: Reference,
    /,
    shapes: Sequence[Any],
    dtypes: Sequence[Any] = ("float32",),
    *,
    sizes: Mapping[str, Any] | None = None,
    layouts: Sequence[str] | None = None,
    data: Sequence[str] | None = None,
    gradients: bool = False,
    deterministic: bool = True,
    framework: str | None = None,
    device: Any = "cpu",
    budget: float = search.BUDGET,
    max_cases: int | None = None,
    seed: int = 0,
    repeat: str | None = None,
    out_dtype: Any = None,
    strict: bool = False,
    precision: str | None = None,
    **kwargs: Any,
) -> FuzzResult:
    """Searches for sizes, layouts and data on which a kernel fails, and returns what it covered.

    Raises AssertionError with the smallest failing case, or if no case in a dtype could be judged.

    `shapes` has a string for each input, such as "m n", "b 4 s 2*d", or "" for a scalar. After a
    colon may come a dtype, `<v` for an index, `0.5..2` for a range, `contiguous` and `inplace`.
    `sizes` confines a name to a range or to some choices. `budget` is in seconds. Two calls must
    give the same bits, unless `deterministic` is false. `repeat` runs the one case of a failure's
    message. Other keywords go to the reference, and to the kernel if it takes them.
    """
    __tracebackhide__ = True
    if not callable(kernel) or not (isinstance(reference, str) or callable(reference)):
        raise XrefError("fuzz takes a kernel, and then a function or the name of an operator")
    effort, dtypes = search.Effort(budget, max_cases, seed), _dtype_names(dtypes)
    chosen = framework or framework_of(*filter(callable, (reference, kernel)))
    _check_are_held(dtypes, chosen, str(device))
    keywords, cast_to = kwargs, out_dtype_named(out_dtype)
    if callable(reference):
        keywords, cast_to = _for_function(reference, kwargs, out_dtype)
    trial = Trial(
        partial(kernels.call, kernel),
        reference if isinstance(reference, str) else partial(functions.trace, reference),
        Shapes.parse(shapes, sizes or {}),
        chosen,
        str(device),
        keywords,
        {key: _plain(value) for key, value in kwargs.items() if isinstance(reference, str)},
        gradients=gradients,
        deterministic=deterministic,
        strict=strict,
        precision=precision_named(precision),
        out_dtype=cast_to,
    )
    space = search.space_of(trial, dtypes, layouts and _names(layouts), data and _names(data))
    result = search.search(trial, space, effort) if repeat is None else search.repeat(trial, repeat)
    if not (result.finding or result.unjudged_dtypes):
        if 2 * result.passed < result.cases:
            warnings.warn(f"xref.fuzz could not judge most cases: {result}", stacklevel=2)
        return result
    site = CallSite(sys._getframe(1))
    name = name if (name := site.spelt(kernel, "", 0)).isidentifier() else "the kernel"
    if not result.finding:
        raise Inconclusive("\n  ".join(describe_unjudged(name, result)))
    given = {"framework": framework, "gradients": gradients, "strict": strict}
    given |= {"precision": precision, "device": str(device) != "cpu" and str(device)}
    given |= {"out_dtype": _plain(out_dtype)}
    options: dict[str, Any] = {"shapes": shapes, "repeat": str(result.finding.case)}
    options |= {key: value for key, value in given.items() if value}
    options |= {} if deterministic else {"deterministic": False}
    line = site.line(fuzz, {"kernel": kernel, "reference": reference}, options | kwargs)
    lines = describe_finding(name, result, "deterministic=False")
    raise AssertionError("\n  ".join([*lines, "To repeat it:", f"  {line}"]))


def _check_are_held(names: Sequence[str], framework: str, device: str) -> None:
    tracer = tracer_named(framework)
    for name in map(dtypes.canonical, names):
        (tensor,) = functions.tensors_on(device, tracer, [np.zeros(1, numpy_dtype(name))])
        if (held := dtype_of(tracer.to_array(tensor))) != name:
            raise XrefError(f"{framework} holds {name} as {held}, so it cannot be fuzzed")


def _dtype_names(given: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, type)
    return [str(_plain(dtype)) for dtype in (_names(given) if several else [given])]


def _assert_right(
    actual: Any,
    case: Case,
    strict: bool,
    precision: str | None,
    outputs: Sequence[str] = (),
    of_function: bool = False,
) -> None:
    __tracebackhide__ = True
    case = checked(case)
    problem, options = materialise(case), EvalOptions(precision=precision_named(precision))
    try:
        judge = Judge(expect(problem, options, lazily=True, memory=memory_for(problem)))
        subject = judged(judge, _answer(actual, judge, of_function), of_function=of_function)
    except Invalid as invalid:
        raise XrefError(f"invalid case: {invalid}") from None
    verdict = subject.verdict
    if subject.at_fault or (strict and verdict.status.is_finding):
        heading = f"{describe_case(case)}: {verdict.status} ({verdict.kind})"
        heading += f" in {outputs[verdict.worst.output]}" if outputs and verdict.worst else ""
        raise AssertionError("\n  ".join([heading, *diagnosis(subject)]))
    if not verdict.conclusive:
        heading = f"{describe_case(case)}: cannot tell whether it is right"
        unstable = describe_instabilities(instabilities(problem))
        raise Inconclusive("\n  ".join([heading, *diagnosis(subject), *unstable, ADVICE]))


def _answer(actual: Any, judge: Judge, of_function: bool) -> Answer:
    if of_function:  # flat, as the function's own outputs are, among which None is none
        given = [*leaves(actual)]
        is_aligned = len(given) == len(judge.expectation.outputs)
        return _arrays(given if is_aligned else [x for x in given if x is not None])
    if isinstance(actual, Mapping):
        named = {str(key): _to_numpy(given) for key, given in actual.items() if given is not None}
        return matcher_for(judge.expectation).by_key(named)
    return _arrays(actual)


def _arrays(given: Any) -> list[Any]:
    outputs = given if isinstance(given, list | tuple) else [given]
    return [None if output is None else _to_numpy(output) for output in outputs]


@cache
def _engine(process: int) -> Engine:
    """One per process, as a forked child must not share its parent's workers."""
    engine = Engine(new_worker=WatchedWorker)
    atexit.register(lambda: engine.close() if os.getpid() == process else None)
    return engine


def _names(names: Sequence[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)


def out_dtype_named(given: Any) -> OutDtype:
    """From names, or from any framework's dtypes."""
    return parse_out_dtype(_plain(given))


def _for_function(
    function: Callable[..., Any], kwargs: dict[str, Any], out_dtype: Any
) -> tuple[dict[str, Any], OutDtype]:
    """Its keywords, and what to cast its result to. One that takes `out_dtype` does that itself."""
    with suppress(TypeError, ValueError):  # it has no signature
        if out_dtype is not None and "out_dtype" in inspect.signature(function).parameters:
            return {**kwargs, "out_dtype": out_dtype}, None
    return kwargs, out_dtype_named(out_dtype)


def _case(
    name: Reference,
    inputs: Sequence[Any],
    attrs: dict[str, Any],
    out_dtype: Any,
    *,
    as_graph: bool = False,
) -> Case:
    if not isinstance(name, str):
        attrs, cast_to = _for_function(name, attrs, out_dtype)
        recording = tracing.record(name, inputs, attrs)
        recording = replace(recording, graph=with_casts(recording.graph, cast_to))
        return tracing.case_of(recording, as_graph=as_graph)
    op = catalogue.function(name, attrs).op
    parameters = op.signature.tensors
    parameters += (Parameter("surplus", Role.VALUE),) * (len(inputs) - len(parameters))

    def tensor(given: Any) -> Input:
        array = _to_numpy(given)
        return Input(array.shape, dtype_of(array), array=array)

    def argument(parameter: Parameter, given: Any) -> Argument:
        if parameter.is_list and isinstance(given, list | tuple):
            return tuple(map(tensor, given))
        return None if given is None else tensor(given)

    arguments = list(map(argument, parameters, inputs))
    # A Python number takes the dtype of the arrays beside it, as it does in every framework.
    data = [n for n in range(len(inputs)) if parameters[n].role.is_data]
    numbers = [n for n in data if type(inputs[n]) in (int, float)]
    others = [a.dtype for n in data if n not in numbers and isinstance(a := arguments[n], Input)]
    for n in numbers if others else ():
        dtype = dtypes.promote(others)
        if dtype in dtypes.INEXACT or (dtype != "bool" and isinstance(inputs[n], int)):
            arguments[n] = Input((), dtype, fill=inputs[n])
    plain = {key: _plain(value) for key, value in attrs.items()}
    return Case(name, tuple(arguments), plain, out_dtype=out_dtype_named(out_dtype))


def _plain(value: Any) -> Any:
    """An attribute without the framework's types around it."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, type) or isinstance(getattr(value, "dtype", None), np.dtype):
        return np.dtype(value).name
    return getattr(value, "name", str(value))  # a dtype of NumPy, TensorFlow or PyTorch


def _to_numpy(given: Any) -> Array:
    if hasattr(given, "detach") and hasattr(given, "resolve_conj"):
        given = _from_torch(given.detach().cpu().resolve_conj().resolve_neg())
    try:
        array = under_own_name(np.asarray(given))
    except (TypeError, ValueError) as error:
        raise XrefError(f"cannot read {type(given).__name__} as an array: {error}") from None
    if dtype_of(array) not in dtypes.ALL:
        raise XrefError(f"cannot read {type(given).__name__} of dtype {array.dtype} as a tensor")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_torch(tensor: Any) -> Any:
    dtype = str(tensor.dtype).removeprefix("torch.")
    if dtype not in (*dtypes.NOT_IN_NUMPY, FLOAT4_PAIRS):
        return tensor.numpy()
    # Integer dtypes are reached through the tensor, so that torch is never imported here.
    flag = tensor.new_empty((), dtype=bool)
    bits = tensor.view((flag.short() if dtype == "bfloat16" else flag.byte()).dtype).numpy()
    return from_float4_pairs(bits) if dtype == FLOAT4_PAIRS else bits.view(numpy_dtype(dtype))
