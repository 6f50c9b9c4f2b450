"""A route as source code that needs no xref: its functions, with all that they refer to."""

import ast
import builtins
import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import is_dataclass
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import Any

from xref.adapter import Adapter, need
from xref.runtime.messages import RouteSource, WriteSource
from xref.runtime.worker import routes

_USUAL_NAMES = {"numpy": "np", "tensorflow": "tf"}
_LIBRARIES = ("numpy", "torch", "tensorflow", "jax", "scipy", "math", "operator")


def of_request(adapter: Adapter, request: WriteSource, mode: str | None) -> RouteSource:
    """Definitions, and an expression for each function that a script calls."""
    writer = Writer(set(request.reserved))
    try:
        route = writer.expression(routes.bound(adapter, request.op)[request.route].compute, "route")
        names = conversions(writer, adapter, request.derive, request.bit_view, mode)
        return writer.source(adapter, writer.finish(), {**names, "route": route})
    except (LookupError, OSError, TypeError, RecursionError) as error:
        return RouteSource(error=f"its route cannot be written out: {error}")


def conversions(
    writer: "Writer", adapter: Adapter, derive: str | None, bit_view: bool, mode: str | None
) -> dict[str, str]:
    """An expression for each function that a script calls beside the route."""
    wanted: dict[str, Any] = {"to_tensor": adapter.to_tensor, "to_array": adapter.to_array}
    if derive == "backward":
        wanted["pull_back"] = adapter.pull_back
    if mode:
        wanted["compiled"] = adapter.modes[mode].wrap
    if bit_view and adapter.bit_view:
        wanted |= {"from_bits": adapter.bit_view.to_tensor, "to_bits": adapter.bit_view.to_bits}
    return {name: writer.expression(value, name) for name, value in wanted.items()}


def _is_ours(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return isinstance(module, str) and module.startswith("xref")


class Writer:
    def __init__(self, reserved: set[str]) -> None:
        self.imports: set[str] = set()
        self._taken = {*reserved, *_LIBRARIES, *_USUAL_NAMES.values(), *dir(builtins)}
        self._named: dict[int, tuple[str, Any]] = {}  # a value that is kept keeps its id
        self._definitions: list[str] = []
        self._namespaces: dict[str, ModuleType] = {}
        self._namespace_attributes: set[str] = set()

    def expression(self, value: Any, hint: str) -> str:
        if id(value) in self._named:
            return self._named[id(value)][0]
        if isinstance(value, float) and value - value != 0:
            return f"float('{value}')"
        if value is None or value is ... or type(value) in (bool, int, float, str, slice, range):
            return repr(value)
        if isinstance(value, (list, tuple)):
            items = "".join(f"{self.expression(item, hint)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict):
            pairs = (
                f"{self.expression(k, hint)}: {self.expression(v, hint)}" for k, v in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, partial):
            self.imports.add("import functools")
            given = [self.expression(part, hint) for part in (value.func, *value.args)]
            given += [f"{k}={self.expression(v, hint)}" for k, v in value.keywords.items()]
            return f"functools.partial({', '.join(given)})"
        if _is_ours(value) and isinstance(value, (FunctionType, type, ModuleType)):
            return self._define(value, hint)
        if _is_ours(type(value)) and is_dataclass(value):
            given = [f"{k}={self.expression(v, k)}" for k, v in vars(value).items()]
            return f"{self.expression(type(value), hint)}({', '.join(given)})"
        owner = getattr(value, "__self__", None)
        if _is_ours(type(owner)) or type(owner).__name__ == "ufunc":
            return f"{self.expression(owner, hint)}.{value.__name__}"
        return self._imported(value)

    def finish(self) -> list[str]:
        """The definitions. A module of ours becomes a namespace of the members that are used."""
        written: dict[tuple[str, str], str] = {}
        while pending := [
            (name, attribute)
            for name, module in self._namespaces.items()
            for attribute in sorted(self._namespace_attributes)
            if (name, attribute) not in written and hasattr(module, attribute)
        ]:
            for name, attribute in pending:
                member = self.expression(getattr(self._namespaces[name], attribute), attribute)
                written[name, attribute] = f"{name}.{attribute} = {member}"
        made = [f"{name} = types.SimpleNamespace()" for name in self._namespaces]
        return [*made, *self._definitions, *["\n".join(written.values())] * bool(written)]

    def source(self, adapter: Adapter, code: list[str], names: Mapping[str, str]) -> RouteSource:
        setup = [line for line in adapter.script_setup if not line.startswith("import ")]
        imports = sorted(self.imports | (set(adapter.script_setup) - set(setup)))
        return RouteSource(imports, setup, code, names)

    def _name(self, value: Any, hint: str) -> str:
        own = value.__name__.rpartition(".")[2]
        name = hint if own == "<lambda>" else own
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._named[id(value)] = name, value
        return name

    def _define(self, value: Any, hint: str) -> str:
        name = self._name(value, hint)
        if isinstance(value, ModuleType):
            self.imports.add("import types")
            self._namespaces[name] = value
            return name
        node = _definition_of(value, name)
        scope = dict(vars(sys.modules[value.__module__]))
        if isinstance(value, FunctionType):
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            scope |= {variable: cell.cell_contents for variable, cell in cells}
            # Defaults were evaluated where the function was made, in a scope that is gone.
            assert isinstance(node, ast.FunctionDef)
            node.args.defaults = [self._node(x, name) for x in value.__defaults__ or ()]
            given = value.__kwdefaults__ or {}
            node.args.kw_defaults = [
                self._node(given[a.arg], name) if a.arg in given else None
                for a in node.args.kwonlyargs
            ]
        resolved = _Resolver(self, scope, node).visit(node)
        self._definitions.append(ast.unparse(ast.fix_missing_locations(resolved)))
        return name

    def _node(self, value: Any, hint: str) -> ast.expr:
        """An expression that stands as it is written, with nothing left to resolve."""
        return ast.Name(f"{self.expression(value, hint)}", ast.Del())

    def _imported(self, value: Any) -> str:
        module = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        )
        library = str(module or "").partition(".")[0]
        for candidate in dict.fromkeys([library, *_LIBRARIES]):
            if path := _public_paths(candidate).get(id(value)):
                if candidate == "builtins":
                    return path.removeprefix("builtins.")
                usual = _USUAL_NAMES.get(candidate)
                self.imports.add(f"import {candidate}" + (f" as {usual}" if usual else ""))
                if candidate in ("jax", "importlib") and path.count("."):
                    self.imports |= {f"import {parent}" for parent in _modules_on(path)}
                return (usual or candidate) + path[len(candidate) :]
        own = getattr(value, "__name__", "")
        if getattr(sys.modules.get(module), own, None) is not value:
            raise LookupError(f"{value!r} has no name to import it by")
        name = self._name(value, own)
        self.imports.add(f"from {module} import {own}" + f" as {name}" * (name != own))
        return name

    def note_attribute(self, name: str) -> None:
        self._namespace_attributes.add(name)


class _Resolver(ast.NodeTransformer):
    """Replaces each name that a definition takes from outside, and drops its annotations."""

    def __init__(self, writer: Writer, scope: Mapping[str, Any], definition: ast.AST) -> None:
        local, members = set(), [definition]  # a method's name is no variable to the others
        members += definition.body if isinstance(definition, ast.ClassDef) else []
        for node in ast.walk(definition):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                local.add(node.id)
            elif isinstance(node, ast.arg):
                local.add(node.arg)
            elif isinstance(node, ast.FunctionDef) and node not in members:
                local.add(node.name)
        self._writer, self._is_class = writer, isinstance(definition, ast.ClassDef)
        self._outer = {name: value for name, value in scope.items() if name not in local}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.id in self._outer:
            written = self._writer.expression(self._outer[node.id], node.id)
            return ast.parse(written, mode="eval").body
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name):
            owner = self._outer.get(node.value.id)
            if isinstance(owner, ModuleType) and _is_ours(owner):
                written = self._writer.expression(getattr(owner, node.attr), node.attr)
                return ast.parse(written, mode="eval").body
        if "xp" in (getattr(node.value, "id", None), getattr(node.value, "attr", None)):
            self._writer.note_attribute(node.attr)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        call = node.value
        if isinstance(call, ast.Call) and self._outer.get(getattr(call.func, "id", "")) is need:
            return ast.Assert(self.visit(call.args[0]))
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object", ast.Load())
        plain = node.value and ast.Assign([node.target], node.value)
        return self.generic_visit(plain if plain and not self._is_class else node)


@cache
def _definitions_in(module: str) -> list[ast.AST]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    sorts = (ast.ClassDef, ast.FunctionDef, ast.Lambda)
    return [node for node in ast.walk(tree) if isinstance(node, sorts)]


def _definition_of(value: Any, name: str) -> ast.FunctionDef | ast.ClassDef:
    for node in _definitions_in(value.__module__):
        if isinstance(value, type):
            if isinstance(node, ast.ClassDef) and node.name == value.__name__:
                own = deepcopy(node)
                own.name = name
                return own
        elif isinstance(node, (ast.FunctionDef, ast.Lambda)) and _compiles_to(node, value.__code__):
            body: list[ast.stmt] = (
                node.body if isinstance(node.body, list) else [ast.Return(node.body)]
            )
            template = ast.parse(f"def {name}(): pass").body[0]
            assert isinstance(template, ast.FunctionDef)
            template.args, template.body = deepcopy((node.args, body))
            return template
    raise LookupError(f"the source of {value!r} is not to be found")


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: Any) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # Several lambdas may share a line. Columns, known from Python 3.11, tell them apart.
    spans = code.co_positions() if hasattr(code, "co_positions") else ()
    starts = [(line, column) for line, _, column, end in spans if end]
    body = node.body
    inside = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return not starts or inside[0] <= max(starts) <= inside[1]


@cache
def _public_paths(library: str) -> dict[int, str]:
    """The shortest public name of everything that a loaded library offers, by identity."""
    if library not in sys.modules:
        return {}
    paths = {id(sys.modules[library]): library}
    level: list[tuple[str, Any]] = [(library, sys.modules[library])]
    for _ in range(4):
        below = []
        for prefix, owner in level:
            bases = owner.__mro__ if isinstance(owner, type) else [owner]
            for name, member in [pair for base in bases for pair in list(vars(base).items())]:
                hidden = name.startswith("_") and not name.startswith("_foreach")
                hidden |= name in ("compat", "python", "keras", "classes")
                if hidden or (prefix, name) == ("torch", "ops") or id(member) in paths:
                    continue
                if type(member) is type or not issubclass(type(member), ModuleType):
                    paths[id(member)] = f"{prefix}.{name}"
                    below += [(f"{prefix}.{name}", member)] * (name == "Tensor")
                elif vars(member).get("__name__", "").partition(".")[0] == library:
                    paths[id(member)] = f"{prefix}.{name}"
                    below.append((f"{prefix}.{name}", member))
        level = below
    return paths


def _modules_on(path: str) -> list[str]:
    """The deepest module along a dotted path, which importing the library may not load."""
    parts = path.split(".")
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return [prefix for prefix in prefixes if prefix in sys.modules][:1]
