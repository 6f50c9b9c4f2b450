"""A finding as a script that needs only NumPy and the framework, and fails while the bug exists."""

import base64
import cmath
import re
import textwrap
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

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
from xref.runtime.messages import RunRoute, WriteSource
from xref.runtime.pool import Stopped
from xref.spec.problem import Problem

_MOST_LISTED = 300
_MOST_PACKED = 100_000
_OWN_NAMES = (
    "result",
    "row",
    "pairs",
    "output",
    "outputs",
    "got",
    "run",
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
        reserved = [*_OWN_NAMES, *names]
        source = worker.ask(
            WriteSource(binding.op, binding.number, binding.derive, bit_view, reserved)
        )
    except Stopped:
        return None
    if source.error:
        return None
    observed, problem = reply.outputs if reply else [], as_given_to(binding, problem)
    casts = [_dtype(x.dtype.name) for x in result.expected or ()] if binding.casts_first else []
    tensors = zip(names, result.case.tensors(), problem.tensors(), strict=True)
    data = [_data(name, given, array, contiguous) for name, given, (_, array) in tensors]
    body = [
        *source.code,
        "\n".join(_runner(problem, request, source.names, names, casts)),
        "\n".join([*data, *_check(result, attempt, observed)]),
    ]
    imports = {"import numpy as np", *source.imports}
    imports |= {f"import {module}" for module in reference.imports}
    used = re.findall(r'(?<![\w"\'])(base64|en_dtypes|ml_dtypes|zlib)\b', "\n".join(body))
    imports |= {f"import {module}" for module in used}
    verdict = attempt.verdict
    failure = ", ".join(dict.fromkeys([verdict.status, verdict.kind or verdict.status]))
    title = f"{of_reference.title} {of_reference.version}, {result.case.op}: {failure}."
    # One line each, after a comment sign, so that no message can become code.
    remarks = [" ".join(text.split()) for text in (title, verdict.cause, verdict.message) if text]
    comments = [f"# {line}" for text in remarks for line in textwrap.wrap(ascii(text)[1:-1], 98)]
    top = "\n".join([*comments, *sorted(imports), *source.setup]).strip()
    return "\n\n\n".join([top, *body]) + "\n"


def _tensor_names(problem: Problem) -> list[str]:
    numbers = count()
    return [p.name + (str(next(numbers)) if p.is_list else "") for p, _ in problem.tensors()]


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    if isinstance(value, float) and not cmath.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return repr(value)


def _dtype(name: str) -> str:
    return (
        f"{dtypes.storage_of(name).package}.{name}" if name in dtypes.NOT_IN_NUMPY else repr(name)
    )


def _data(name: str, given: Input, view: Array, contiguous: bool) -> str:
    permute, flip = (None, None) if contiguous else (given.permute, given.flip)
    base = view.transpose(np.argsort(permute)) if permute else view
    base = np.flip(base, flip) if flip else base
    dtype = _dtype(view.dtype.name)
    if given.fill is not None and base.size:
        made = f"np.full({base.shape}, {_literal(scalars_of(base.flat[:1])[0])}, {dtype})"
    elif base.size <= _MOST_LISTED:
        made = f"np.array({_literal(scalars_of(base))}, {dtype})"
        made += f".reshape({base.shape})" * (base.ndim != 1)
    else:
        packed = base64.b64encode(zlib.compress(base.tobytes())).decode()
        stored = f"bytearray(zlib.decompress(base64.b64decode({packed!r})))"
        made = f"np.frombuffer({stored}, {dtype}).reshape({base.shape})"
    made = f"np.flip({made}, {flip})" if flip else made
    return f"{name} = {made}.transpose({permute})" if permute else f"{name} = {made}"


def _runner(
    problem: Problem,
    request: RunRoute,
    functions: Mapping[str, str],
    names: Sequence[str],
    casts: Sequence[str],
) -> Iterator[str]:
    def tensor(position: int) -> str:
        name, array = names[position], list(problem.tensors())[position][1]
        if "from_bits" in functions and array.dtype.name in dtypes.NOT_IN_NUMPY:
            bits = f"{name}.view('uint{8 * array.itemsize}')"
            return f"{functions['from_bits']}({bits}, {array.dtype.name!r})"
        return f"{functions['to_tensor']}({name})"

    def written(positions: Any) -> str:
        if isinstance(positions, list):
            return f"[{', '.join(map(written, positions))}]"
        return "None" if positions is None else names[positions]

    def call(*given: str) -> str:
        keywords = [f"{name}={_literal(value)}" for name, value in request.attrs.items()]
        return f"{functions['route']}({', '.join([*given, *keywords])})"

    arguments = list(map(written, request.arguments))
    yield "def flat(result):"
    yield "    nested = isinstance(result, (list, tuple))"
    yield "    return [t for part in result for t in flat(part)] if nested else [result]"
    yield f"\n\ndef compute({', '.join(names)}):"
    if request.derive == "backward":
        grad, *inputs = arguments
        moving = {position: f"t{position}" for position in request.differentiable}
        forward = call(*(moving.get(position, given) for position, given in enumerate(inputs)))
        function = f"lambda {', '.join(moving.values())}: flat({forward})[0]"
        tensors = ", ".join(inputs[position] for position in moving)
        yield f"    return {functions['pull_back']}({function}, [{tensors}], {grad})"
    elif request.derive == "foreach":
        yield f"    return [{call('*row')} for row in zip({', '.join(arguments)})]"
    else:
        yield f"    return {call(*arguments)}"
    compute = f"{functions['compiled']}(compute)" if "compiled" in functions else "compute"
    yield "\n\ndef run():"
    yield f"    result = {compute}({', '.join(map(tensor, range(len(names))))})"
    if "to_bits" in functions:
        yield f"    pairs = map({functions['to_bits']}, flat(result))"
        yield "    outputs = [bits.view(getattr(ml_dtypes, name, name)) for bits, name in pairs]"
    else:
        yield f"    outputs = [np.asarray({functions['to_array']}(t)) for t in flat(result)]"
    if casts:
        yield f"    outputs = [t.astype(d) for t, d in zip(outputs, [{', '.join(casts)}])]"
    yield "    return outputs"


def _check(result: Comparison, attempt: Attempt, observed: Sequence[Array]) -> Iterator[str]:
    verdict, expected = attempt.verdict, result.expected or ()
    if verdict.status is Status.ACCEPTS_INVALID:
        yield "try:\n    outputs = run()\nexcept Exception:\n    pass\nelse:"
        yield f"    raise AssertionError({f'no error, although {result.reason}'!r})"
        return
    yield "outputs = run()"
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
        seen = _literal([value for array in observed for value in scalars_of(array)])
        yield f"assert not np.array_equal(np.concatenate(got), {seen}, equal_nan=True), outputs"


def _check_element(worst: Worst) -> Iterator[str]:
    want = worst.expected
    kind = "complex" if isinstance(want, complex) else "float" if isinstance(want, float) else "int"
    yield f"got = {kind}(outputs[{worst.output}][{worst.index}])"
    message = f'f"{{got!r}}, where the exact answer is {want!r}"'
    if cmath.isfinite(want) and want != worst.actual:
        # The margin covers the rounding of the bound's own ends.
        bound = min(worst.bound * 1.5, (worst.bound + worst.error) / 2) if worst.bound else 0
        bound = bound if bound < worst.error else worst.error / 2  # it failed among many
        yield f"assert abs(got - {_literal(want)}) <= {bound:.6g}, {message}"
    else:
        yield f"assert repr(got) == repr({_literal(want)}), {message}"
