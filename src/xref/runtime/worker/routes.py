"""Turns a request into a function of the framework's tensors."""

import dis
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from xref.adapter import Adapter, Compute, Route, need
from xref.runtime.messages import RunRoute
from xref.runtime.worker import functions, graphs


def bound(adapter: Adapter, op: str) -> list[Route]:
    binding = adapter.bindings[op]
    entries = binding if isinstance(binding, Sequence) else [binding]
    return [entry if isinstance(entry, Route) else Route("native", entry) for entry in entries]


def prepare(adapter: Adapter, request: RunRoute) -> Compute:
    """The requested route as a function of all its tensors, in one flat list."""
    if request.graph:
        return partial(graphs.run, partial(_flat, adapter), request.graph)
    if request.op is None:
        compute = functions.found(*request.function, afresh=True)
    else:
        compute = bound(adapter, request.op)[request.route].compute
    compute = partial(compute, **request.attrs)
    if request.derive == "backward":
        compute = partial(_backward, adapter, compute, request.differentiable)
    elif request.derive == "foreach":
        compute = partial(_foreach, compute)

    return lambda *tensors: compute(*_regrouped(request.arguments, tensors))


def _flat(adapter: Adapter, request: RunRoute) -> Compute:
    compute = prepare(adapter, request)
    return lambda *tensors: flatten(compute(*tensors))


def _regrouped(positions: Any, tensors: Sequence[Any]) -> Any:
    """Puts each tensor where its position stands in a nesting of lists and absent arguments."""
    if isinstance(positions, list):
        return [_regrouped(position, tensors) for position in positions]
    return None if positions is None else tensors[positions]


def flatten(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list)):
        return [tensor for part in result for tensor in flatten(part)]
    return [result]


def _backward(
    adapter: Adapter, forward: Compute, differentiable: Sequence[int], upstream: Any, *inputs: Any
) -> Any:
    def of_differentiable(*tensors: Any) -> Any:
        replaced = dict(zip(differentiable, tensors, strict=True))
        return flatten(forward(*(replaced.get(n, tensor) for n, tensor in enumerate(inputs))))[0]

    assert adapter.pull_back
    return adapter.pull_back(of_differentiable, [inputs[n] for n in differentiable], upstream)


def _foreach(compute: Compute, *lists: Sequence[Any]) -> list[Any]:
    need(len({len(tensors) for tensors in lists}) == 1)
    return [compute(*tensors) for tensors in zip(*lists, strict=True)]


def calls(adapter: Adapter, op: str) -> list[list[str]]:
    """For each route of an operator, the library functions that its code names."""
    return [list(dict.fromkeys(_named_in(route.compute, set()))) for route in bound(adapter, op)]


def _named_in(compute: Any, seen: set[int]) -> Iterator[str]:
    if id(compute) in seen:
        return
    seen.add(id(compute))
    module = getattr(compute, "__module__", None) or ""
    if isinstance(compute, partial):
        for part in (compute.func, *compute.args, *compute.keywords.values()):
            yield from _named_in(part, seen)
    elif isinstance(compute, FunctionType) and module.startswith("xref_"):
        cells = zip(compute.__code__.co_freevars, compute.__closure__ or (), strict=True)
        scope = {**compute.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        yield from _named_in_code(compute.__code__, scope, seen)
    elif callable(compute) and hasattr(compute, "__name__") and not module.startswith("xref"):
        library = module.partition(".")[0]
        if library not in sys.stdlib_module_names:
            yield str(compute.__name__)


def _named_in_code(code: CodeType, scope: Mapping[str, Any], seen: set[int]) -> Iterator[str]:
    target: Any = None
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(target, ModuleType):
            target = getattr(target, instruction.argval, None)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            target = scope.get(instruction.argval)
        else:
            target = None
        if isinstance(instruction.argval, CodeType):
            yield from _named_in_code(instruction.argval, scope, seen)
        elif callable(target):
            yield from _named_in(target, seen)
