"""A route as a function of NumPy arrays, to paste into a golden."""

from collections import Counter
from collections.abc import Mapping, Sequence

from xref.adapter import Reference
from xref.commands.sweep import script
from xref.commands.sweep.script import FLAT, converted, dtype_literal, literal, module_of
from xref.engine.routes import Binding
from xref.engine.task import Task
from xref.runtime.messages import RouteSource
from xref.spec import Operator
from xref.spec.signature import REQUIRED, Parameter

OWN_NAMES = (*script.OWN_NAMES, "golden", "call", "d", "given", "moving", "more")


def snippet_for(
    reference: Reference,
    source: RouteSource,
    binding: Binding,
    tasks: Sequence[Task],
    casts: Mapping[str, str] | None,
) -> str:
    """`casts` gives the dtype that inputs are copied in. Without it they are passed as they are."""
    op = tasks[0].problem.op
    lines = [_header(op)]
    for parameter in op.signature.tensors:
        if (tensor := _tensor(source, parameter, casts)) != parameter.name:
            lines.append(f"{parameter.name} = {tensor}")
    call, counts = _call(source, binding, op, lines), {len(task.expected) for task in tasks}
    has_lists = any(parameter.is_list for parameter in op.signature.tensors)
    is_single = counts == {1} and not op.is_foreach
    needs_flat = not (is_single or binding.derive) and (1 in counts or has_lists)
    if binding.derive == "backward" and is_single:
        call += "[0]"
    lines.append(f"result = {f'flat({call})' if needs_flat else call}")
    array = converted(source, "to_array", "result" if is_single else "t")
    dtypes = _output_dtypes(tasks) if casts else []
    if len(set(dtypes)) > 1:
        lines.append(f"return [{array}.astype(d) for t, d in zip(result, [{', '.join(dtypes)}])]")
    else:
        array += "".join(f".astype({dtype})" for dtype in dtypes[:1])
        lines.append(f"return {array}" if is_single else f"return [{array} for t in result]")
    own = [FLAT] * (needs_flat or "flat(" in call) + ["\n    ".join(lines)]
    return module_of(reference, source, own, [])


def _header(op: Operator) -> str:
    keywords = [
        name if attribute.default is REQUIRED else f"{name}={literal(attribute.default)}"
        for name, attribute in op.signature.attributes.items()
        if name not in op.passed_if_set
    ]
    tensors = [each.name + "=None" * each.optional for each in op.signature.tensors]
    more = ["**more"] * bool(op.passed_if_set)
    return f"def golden({', '.join([*tensors, *['*'] * bool(keywords), *keywords, *more])}):"


def _tensor(source: RouteSource, parameter: Parameter, casts: Mapping[str, str] | None) -> str:
    name = parameter.name
    array = "t" if parameter.is_list else name
    if casts and name in casts:
        array += f".astype({dtype_literal(casts[name])}, order='C')"
    elif casts is not None:
        array += ".copy()"
    tensor = converted(source, "to_tensor", array)
    if tensor in ("t", name):
        return name
    tensor = f"[{tensor} for t in {name}]" if parameter.is_list else tensor
    return f"None if {name} is None else {tensor}" if parameter.optional else tensor


def _call(source: RouteSource, binding: Binding, op: Operator, lines: list[str]) -> str:
    """The expression for the result. It adds to `lines` whatever must come before."""
    tensors = [parameter.name for parameter in op.signature.tensors]
    keywords = [f"{n}={n}" for n in op.signature.attributes if n not in op.passed_if_set]
    keywords += ["**more"] * bool(op.passed_if_set)

    def route(*given: str) -> str:
        return f"{source.names['route']}({', '.join([*given, *keywords])})"

    if binding.derive == "foreach":
        return f"[{route('*row')} for row in zip({', '.join(tensors)})]"
    if binding.derive != "backward":
        return route(*tensors)
    assert op.derivation
    grad, *inputs = tensors
    positions, pull_back = op.derivation.differentiable, source.names["pull_back"]
    if not any(op.signature.tensors[1 + position].optional for position in positions):
        names = ", ".join(inputs[position] for position in positions)
        return f"{pull_back}(lambda {names}: flat({route(*inputs)})[0], [{names}], {grad})"
    lines.append(f"given = dict(enumerate([{', '.join(inputs)}]))")
    lines.append(f"moving = {{t: given[t] for t in {list(positions)} if given[t] is not None}}")
    forward = f"flat({route('*(given | dict(zip(moving, row))).values()')})[0]"
    return f"{pull_back}(lambda *row: {forward}, list(moving.values()), {grad})"


def _output_dtypes(tasks: Sequence[Task]) -> list[str]:
    """An expression for each output's dtype, as most cases have it."""
    asks = "dtype" in tasks[0].problem.op.signature.attributes
    plain = [task for task in tasks if not task.problem.attrs.get("dtype")]
    if not plain:
        return ["dtype"]
    usual = Counter(tuple(array.dtype.name for array in task.expected) for task in plain)
    return ["dtype or " * asks + dtype_literal(name) for name in usual.most_common(1)[0][0]]
