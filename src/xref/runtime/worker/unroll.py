"""A route on one case, as just the calls that it makes to its framework."""

import ast
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from xref.adapter import Adapter, Compute
from xref.runtime.messages import Reply, RouteSource, RunRoute, UnrollRoute
from xref.runtime.worker import routes
from xref.runtime.worker.source import Writer, conversions

_MODULE = "xref_written"  # in which the route's source runs
_PLAIN = (type(None), type(...), bool, int, float, str, range)
_MOST_LINES = 12
_LONGEST_INLINED = 40
_OPERATORS: dict[type, Compute] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def of_request(
    adapter: Adapter, request: UnrollRoute, run: Callable[[RunRoute, Compute], Reply]
) -> RouteSource:
    """Its `route` takes the tensors alone. It is given only if it does just what the route does."""
    assert request.op
    route = routes.bound(adapter, request.op)[request.route].compute

    def reply_of(compute: Compute) -> Reply:
        only = replace(adapter, bindings={str(request.op): compute})
        return run(request, routes.prepare(only, replace(request, route=0)))

    try:
        trace = _Trace(route, request.names)
        reply_of(trace.run)
        writer = Writer({*request.reserved, *request.names, "route"})
        definition = trace.written(writer)
        names = conversions(writer, adapter, request.derive, request.bit_view, mode=None)
        code = [*writer.finish(), definition]
        unrolled = _loaded(ast.parse("\n".join([*writer.imports, *code])), {})["compute"]
    except Exception as error:  # whatever the reason, the route can still be written out whole
        return RouteSource(error=repr(error))
    again = reply_of(lambda *tensors, **attrs: unrolled(*_given(tensors)))
    if _essence(again) != _essence(reply_of(route)):
        return RouteSource(error="its calls alone do something else")
    return writer.source(adapter, code, {**names, "route": "compute"})


def _given(arguments: Sequence[Any]) -> list[Any]:
    return [tensor for tensor in routes.flatten(arguments) if tensor is not None]


def _essence(reply: Reply) -> tuple[object, ...]:
    return reply.message, [(x.dtype, x.shape, x.tobytes()) for x in reply.outputs]


def _loaded(tree: ast.Module, scope: dict[str, Any]) -> dict[str, Any]:
    scope["__name__"] = _MODULE
    exec(compile(ast.fix_missing_locations(tree), _MODULE, "exec"), scope)
    return scope


class _Hooks(ast.NodeTransformer):
    """Sends each call, operator, subscript and attribute through a method of `_trace`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return _hook("call", node.func, *node.args, keywords=node.keywords)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        return _hook("attribute", node.value, ast.Constant(node.attr)) if is_read else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        index = ast.Subscript(ast.Name("_index", ast.Load()), node.slice, ast.Load())
        return _hook("item", node.value, index) if isinstance(node.ctx, ast.Load) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return self._operation(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return self._operation(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        is_chain = len(node.ops) > 1
        return (
            node if is_chain else self._operation(node, node.ops[0], node.left, *node.comparators)
        )

    def _operation(self, node: ast.AST, sign: ast.AST, *operands: ast.expr) -> ast.AST:
        name = ast.Constant(type(sign).__name__)
        return _hook("operation", name, *operands) if type(sign) in _OPERATORS else node


def _hook(method: str, *given: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
    function = ast.Attribute(ast.Name("_trace", ast.Load()), method, ast.Load())
    return ast.Call(function, list(given), list(keywords))


class _Trace:
    """Runs a route's source, and keeps an expression for each value that the framework makes.

    In an expression, the name `0` stands for step 0, and `#0` for the first of `_others`.
    """

    def __init__(self, route: Compute, names: Sequence[str]) -> None:
        self._names, self._steps = names, list[ast.expr]()
        self._known: dict[int, tuple[int, Any]] = {}  # a value that is kept keeps its id
        self._others: list[Any] = []
        self._result: ast.expr | None = None
        writer = Writer({"_trace", "_index", "route"})
        line = f"route = {writer.expression(route, 'route')}"
        code = writer.finish()
        tree = _Hooks().visit(ast.parse("\n".join([*writer.imports, *code, line])))
        self._route = _loaded(tree, {"_trace": self, "_index": np.s_})["route"]

    def run(self, *arguments: Any, **attrs: Any) -> Any:
        for name, tensor in zip(self._names, _given(arguments), strict=True):
            self._keep(tensor, ast.Name(name))
        result = self.call(self._route, *arguments, **attrs)
        self._result = self._node(routes.flatten(result))
        return result

    def call(self, function: Any, /, *given: Any, **keywords: Any) -> Any:
        if isinstance(function, partial):
            return self.call(function.func, *function.args, *given, **function.keywords | keywords)
        library = str(getattr(function, "__module__", "")).partition(".")[0]
        is_pythons = library in sys.stdlib_module_names and not self._holds_any([given, keywords])
        if library == _MODULE or function is partial or is_pythons:
            return function(*given, **keywords)
        named = [ast.keyword(name, self._node(value)) for name, value in keywords.items()]
        step = ast.Call(self._node(function), list(map(self._node, given)), named)
        return self._made(step, partial(function, *given, **keywords))

    def attribute(self, owner: Any, name: str) -> Any:
        if id(owner) not in self._known:
            return getattr(owner, name)
        return self._made(ast.Attribute(self._node(owner), name), lambda: getattr(owner, name))

    def item(self, owner: Any, index: Any) -> Any:
        if not self._holds_any([owner, index]):
            return owner[index]
        step = ast.Subscript(self._node(owner), self._node(index, is_index=True))
        return self._made(step, lambda: owner[index])

    def operation(self, name: str, *operands: Any) -> Any:
        sign = getattr(ast, name)()
        compute = partial(_OPERATORS[type(sign)], *operands)
        if not self._holds_any(operands):
            return compute()
        first, *rest = map(self._node, operands)
        if isinstance(sign, ast.cmpop):
            return self._made(ast.Compare(first, [sign], rest), compute)
        step = ast.BinOp(first, sign, rest[0]) if rest else ast.UnaryOp(sign, first)
        return self._made(step, compute)

    def written(self, writer: Writer) -> str:
        """The steps that the result needs, as the function `compute`."""
        if self._result is None:
            raise LookupError("the route did not get as far as its framework")
        uses = Counter(_steps_in(self._result))
        for number in reversed(range(len(self._steps))):
            uses.update(_steps_in(self._steps[number]) if uses[number] else ())
        last = [*_steps_in(self._result)]
        written: dict[str, ast.expr] = {}
        lines, free = [], (name for n in count(1) if (name := f"y{n}") not in self._names)

        def resolved(node: ast.expr) -> ast.expr:
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and part.id.startswith("#"):
                    text = writer.expression(self._others[int(part.id[1:])], "function")
                    written[part.id] = ast.parse(text, mode="eval").body
            substituted: ast.expr = _Substitution(written).visit(deepcopy(node))
            return substituted

        for number in sorted(+uses):
            written[str(number)] = step = resolved(self._steps[number])
            is_short = len(text := ast.unparse(step)) <= _LONGEST_INLINED or last == [number]
            is_a_part = isinstance(step, ast.Name | ast.Attribute)
            if not (is_a_part or (uses[number] == 1 and is_short)):
                lines.append(f"{(name := next(free))} = {text}")
                written[str(number)] = ast.Name(name)
        if len(lines) > _MOST_LINES:
            raise LookupError("it makes too many calls")
        lines.append(f"return {ast.unparse(resolved(self._result))}")
        return "\n    ".join([f"def compute({', '.join(self._names)}):", *lines])

    def _made(self, step: ast.expr, compute: Callable[[], Any]) -> Any:
        self._result = ast.List([step])  # in case it raises
        value = compute()
        self._result = None
        self._keep(value, step)
        return value

    def _keep(self, value: Any, step: ast.expr) -> None:
        if id(value) in self._known or self._is_spelled(value):
            return
        self._known[id(value)] = len(self._steps), value
        self._steps.append(step)
        for position, part in enumerate(value) if isinstance(value, list | tuple) else ():
            self._keep(part, ast.Subscript(self._node(value), ast.Constant(position)))

    def _is_spelled(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(id(part) in self._known or self._is_spelled(part) for part in value)
        return type(value) in (*_PLAIN, complex, dict, slice)

    def _holds_any(self, value: Any) -> bool:
        if id(value) in self._known:
            return True
        parts = list(value.values()) if isinstance(value, dict) else value
        return isinstance(parts, list | tuple) and any(map(self._holds_any, parts))

    def _node(self, value: Any, is_index: bool = False) -> ast.expr:
        if id(value) in self._known:
            return ast.Name(str(self._known[id(value)][0]))
        if isinstance(value, list | tuple):
            parts = [self._node(part, is_index and isinstance(value, tuple)) for part in value]
            return ast.List(parts) if isinstance(value, list) else ast.Tuple(parts)
        if is_index and isinstance(value, slice):
            ends = (value.start, value.stop, value.step)
            return ast.Slice(*(None if end is None else self._node(end) for end in ends))
        self._others.append(value)
        return ast.Name(f"#{len(self._others) - 1}")


def _steps_in(node: ast.AST) -> Iterator[int]:
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return (int(name) for name in names if name.isdigit())


class _Substitution(ast.NodeTransformer):
    def __init__(self, expressions: dict[str, ast.expr]) -> None:
        self._expressions = expressions

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._expressions.get(node.id, node)
