"""A finding as a script that needs only NumPy and the framework, and fails while the bug exists."""

import base64
import cmath
import re
import textwrap
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, cast

import numpy as np

from xref.adapter import Reference
from xref.base import dtypes
from xref.base.arrays import Array
from xref.commands.sweep.records import LOST
from xref.engine import Engine, materialise
from xref.engine.routes import Step, as_given_to, bindings_of, request_for
from xref.records.case import Input
from xref.records.kinds import Kind
from xref.records.literals import scalars_of
from xref.records.result import Attempt, Comparison, Status, Worst
from xref.runtime.messages import RouteSource, RunRoute, UnrollRoute, WriteSource
from xref.runtime.pool import Stopped, Worker
from xref.runtime.wire import Tensor
from xref.runtime.worker.routes import flatten
from xref.spec.problem import Problem

_MOST_LISTED = 300
_MOST_PACKED = 100_000
FLAT = """def flat(result):
    nested = isinstance(result, (list, tuple))
    return [t for part in result for t in flat(part)] if nested else [result]"""
OWN_NAMES = (
    "result",
    "row",
    "pairs",
    "output",
    "outputs",
    "got",
    "t",
    "compute",
    "flat",
    "en_dtypes",
    "ml_dtypes",
)


def script_for(
    engine: Engine, reference: Reference, result: Comparison, attempt: Attempt
) -> str | None:
    """None where the route cannot be written out, or the data is too large to paste."""
    problem = materialise(result.case)
    if problem.op.graph or any(
        t.size > _MOST_PACKED and t.fill is None for t in result.case.tensors()
    ):
        return None
    workarounds = attempt.route.split("+")
    of_reference = result.references[reference.name]
    names = _tensor_names(problem)

    (worker,) = engine.started([reference])
    contiguous, bit_view = "contiguous" in workarounds, "bit_view" in workarounds
    passed = problem.with_tensors(np.ndarray.copy) if contiguous else problem
    try:
        for binding in bindings_of(problem.op, worker.handshake(), problem.out_dtype):
            if binding.name == of_reference.attempts[0].route:
                request = request_for(Step(binding, bit_view=bit_view), passed)
                reply = None if attempt.status in LOST else worker.ask(request)
                if reply is None or reply.is_subjects_own:
                    break
        else:
            return None
        reserved = [*OWN_NAMES, *names]
        unrolled = None if reference.mode else _unrolled(worker, request, names, reply is None)
        source = unrolled or worker.ask(
            WriteSource(binding.op, binding.number, binding.derive, bit_view, reserved)
        )
    except Stopped:
        return None
    if source.error:
        return None
    observed, problem = reply.outputs if reply else [], as_given_to(binding, problem)
    casts = (
        [dtype_literal(x.dtype.name) for x in result.expected or ()] if binding.casts_first else []
    )
    tensors = zip(result.case.tensors(), problem.tensors(), strict=True)
    data = [_data(given, array, contiguous) for given, (_, array) in tensors]
    calls = _calls(problem, request, source, dict(zip(names, data, strict=True)), casts)
    own = [] if unrolled else [FLAT, _whole_route(request, source.names["route"], names)]
    own.append("\n".join(_check(result, attempt, observed, [*calls])))
    verdict = attempt.verdict
    failure = ", ".join(dict.fromkeys([verdict.status, verdict.kind or verdict.status]))
    subject = f"{of_reference.title} {of_reference.version}, {result.case.op}"
    if binding.is_composite:
        subject += " as a composition of other functions"
    return module_of(
        reference, source, own, [f"{subject}: {failure}.", verdict.cause, verdict.message]
    )


def module_of(
    reference: Reference, source: RouteSource, own: Sequence[str], remarks: Sequence[str | None]
) -> str:
    """Comments and imports, the definitions of `source` that are used, and then `own`."""
    body = list(own)
    for definition in source.code[::-1]:
        name = re.match(r"def (\w+)\(\w+\):\n.*$", definition)
        if not name or re.search(
            rf"\b{name[1]}\b", "\n".join([*own, *{*source.code} - {definition}])
        ):
            body.insert(0, definition)
    imports = {"import numpy as np", *source.imports}
    imports |= {f"import {module}" for module in reference.imports}
    used = re.findall(r'(?<![\w"\'])(base64|en_dtypes|ml_dtypes|zlib)\b', "\n".join(body))
    imports |= {f"import {module}" for module in used}
    # One line each, after a comment sign, so that no message can become code.
    lines = [" ".join(text.split()).encode("unicode_escape").decode() for text in remarks if text]
    comments = [f"# {part}" for line in lines for part in textwrap.wrap(line, 98)]
    top = "\n".join([*comments, *sorted(imports), *source.setup]).strip()
    return "\n\n\n".join([top, *body]) + "\n"


def converted(source: RouteSource, conversion: str, value: str) -> str:
    """A call of `to_tensor` or `to_array`, or its body if that is only a chain of methods."""
    name = source.names[conversion]
    pattern = rf"def {re.escape(name)}\((\w+)\):\n    return \1((?:\.\w+\(\))*)"
    chain = next(filter(None, (re.fullmatch(pattern, code) for code in source.code)), None)
    call = value + chain[2] if chain else f"{name}({value})"
    is_done = conversion == "to_tensor" or name == "np.asarray" or call.endswith(".numpy()")
    return call if is_done else f"np.asarray({call})"


def _tensor_names(problem: Problem) -> list[str]:
    numbers = count()
    return [p.name + (str(next(numbers)) if p.is_list else "") for p, _ in problem.tensors()]


def literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not cmath.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return repr(value)


def dtype_literal(name: str) -> str:
    return (
        f"{dtypes.storage_of(name).package}.{name}" if name in dtypes.NOT_IN_NUMPY else repr(name)
    )


def _data(given: Input, view: Array, contiguous: bool) -> str:
    permute, flip = (None, None) if contiguous else (given.permute, given.flip)
    base = view.transpose(np.argsort(permute)) if permute else view
    base = np.flip(base, flip) if flip else base
    dtype = dtype_literal(view.dtype.name)
    if given.fill is not None and base.size:
        made = f"np.full({base.shape}, {literal(scalars_of(base.flat[:1])[0])}, {dtype})"
    elif base.size <= _MOST_LISTED:
        made = f"np.array({literal(scalars_of(base))}, {dtype})"
        made += f".reshape({base.shape})" * (base.ndim != 1)
    else:
        packed = base64.b64encode(zlib.compress(base.tobytes())).decode()
        stored = f"bytearray(zlib.decompress(base64.b64decode({packed!r})))"
        made = f"np.frombuffer({stored}, {dtype}).reshape({base.shape})"
    made = f"np.flip({made}, {flip})" if flip else made
    return f"{made}.transpose({permute})" if permute else made


def _unrolled(
    worker: Worker, request: RunRoute, names: Sequence[str], is_fatal: bool
) -> RouteSource | None:
    """Where its data kills the worker or hangs it, one call is taken from a run on ones."""
    if request.derive == "foreach":
        return None
    if is_fatal:
        ones = [Tensor.of(np.ones_like(tensor.array())) for tensor in request.tensors]
        request = replace(request, tensors=ones)
    own = names[request.derive == "backward" :]
    try:
        reply = worker.ask(UnrollRoute(**vars(request), names=own, reserved=[*OWN_NAMES, *names]))
    except Stopped:
        return None
    source = cast(RouteSource, reply)
    return None if source.error or (is_fatal and source.code[-1].count("\n") > 1) else source


def _whole_route(request: RunRoute, route: str, names: Sequence[str]) -> str:
    def written(positions: Any) -> str:
        if isinstance(positions, list):
            return f"[{', '.join(map(written, positions))}]"
        return "None" if positions is None else names[positions]

    skipped = request.derive == "backward"  # the gradient of the output
    arguments = list(map(written, request.arguments[skipped:]))
    keywords = [f"{name}={literal(value)}" for name, value in request.attrs.items()]
    if request.derive == "foreach":
        call = f"[{route}({', '.join(['*row', *keywords])}) for row in zip({', '.join(arguments)})]"
    else:
        call = f"{route}({', '.join([*arguments, *keywords])})"
    return f"def compute({', '.join(names[skipped:])}):\n    return flat({call})"


def _calls(
    problem: Problem,
    request: RunRoute,
    source: RouteSource,
    data: Mapping[str, str],
    casts: Sequence[str],
) -> Iterator[str]:
    """From the arrays, through `compute`, to `outputs`."""
    functions, names = source.names, list(data)
    for (name, made), (_, array) in zip(data.items(), problem.tensors(), strict=True):
        if "from_bits" in functions and array.dtype.name in dtypes.NOT_IN_NUMPY:
            bits = f"{made}.view('uint{8 * array.itemsize}')"
            yield f"{name} = {functions['from_bits']}({bits}, {array.dtype.name!r})"
        else:
            yield f"{name} = {converted(source, 'to_tensor', made)}"
    call = f"compute({', '.join(names)})"
    if request.derive == "backward":
        arguments = [flatten(positions) for positions in request.arguments[1:]]
        moving = ", ".join(
            names[n] for position in request.differentiable for n in arguments[position]
        )
        function = f"lambda {moving}: compute({', '.join(names[1:])})[0]"
        call = f"{functions['pull_back']}({function}, [{moving}], {names[0]})"
    if "compiled" in functions:
        call = f"{functions['compiled']}(lambda {', '.join(names)}: {call})({', '.join(names)})"
    if "to_bits" in functions:
        yield f"pairs = map({functions['to_bits']}, {call})"
        yield "outputs = [bits.view(getattr(ml_dtypes, name, name)) for bits, name in pairs]"
    else:
        yield f"outputs = [{converted(source, 'to_array', 't')} for t in {call}]"
    if casts:
        yield f"outputs = [t.astype(d) for t, d in zip(outputs, [{', '.join(casts)}])]"


def _check(
    result: Comparison, attempt: Attempt, observed: Sequence[Array], calls: Sequence[str]
) -> Iterator[str]:
    verdict, expected = attempt.verdict, result.expected or ()
    if verdict.status is Status.ACCEPTS_INVALID:
        yield "\n    ".join(["try:", *calls])
        yield "except Exception:\n    pass\nelse:"
        yield f"    raise AssertionError({f'no error, although {result.reason}'!r})"
        return
    yield from calls
    if verdict.worst and verdict.kind != Kind.TRUNCATION:
        yield from _check_element(verdict.worst)
    elif verdict.kind in (Kind.OUTPUT_COUNT, Kind.OUTPUT_SHAPE):
        yield "got = [output.shape for output in outputs]"
        yield f"assert got == {[array.shape for array in expected]}, got"
    elif verdict.kind in (Kind.OUTPUT_DTYPE, Kind.TRUNCATION):
        yield "got = [output.dtype.name for output in outputs]"
        yield f"assert got == {[array.dtype.name for array in expected]}, got"
    elif observed:
        yield "# There are many right answers, and this is none of them."
        yield "got = [output.astype(complex).ravel() for output in outputs]"
        seen = literal([value for array in observed for value in scalars_of(array)])
        yield f"assert not np.array_equal(np.concatenate(got), {seen}, equal_nan=True), outputs"


def _check_element(worst: Worst) -> Iterator[str]:
    want = worst.expected
    kind = "complex" if isinstance(want, complex) else "float" if isinstance(want, float) else "int"
    yield f"got = {kind}(outputs[{worst.output}]{list(worst.index) or '[()]'})"
    message = f'f"{{got!r}}, where the exact answer is {want!r}"'
    if cmath.isfinite(want) and want != worst.actual:
        # The margin covers the rounding of the bound's own ends.
        bound = min(worst.bound * 1.5, (worst.bound + worst.error) / 2) if worst.bound else 0
        bound = bound if bound < worst.error else worst.error / 2  # it failed among many
        yield f"assert abs(got - {literal(want)}) <= {bound:.6g}, {message}"
    else:
        yield f"assert repr(got) == repr({literal(want)}), {message}"
