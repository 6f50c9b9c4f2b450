"""Walks a jaxpr, into its calls and through its loops."""

import operator
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

import xref.base.graph
import xref_adapters
from xref.base.graph import Symbol, leaves
from xref_adapters.common.tracing import Builder, Unsupported, is_inexact
from xref_adapters.jax_adapter.tracing.primitives import LIBRARY, RULES
from xref_adapters.jax_adapter.tracing.step import Atom, Computation, JaxStep, Rule

RANDOM = "a random step has no exact answer; pass its result in"
# The primitives that only call a jaxpr, and the parameter that holds it.
_CALLS = {
    **dict.fromkeys(("jit", "remat2"), "jaxpr"),
    **dict.fromkeys(("custom_jvp_call", "custom_vjp_call", "closed_call"), "call_jaxpr"),
    "custom_vmap_call": "call",
}
_UNCHANGED = ("copy", "device_put", "name", "optimization_barrier", "sharding_constraint", "stage")
# Loops count with these, so on integer numbers they are worked out at once.
_COUNTING: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "gt", "ge")},
    "select_n": lambda which, *cases: cases[int(which)],
}
_JAX = os.path.dirname(jax.__file__) + os.sep
_PLUMBING = (
    _JAX,
    os.path.dirname(xref_adapters.__file__) + os.sep,
    os.path.dirname(os.path.dirname(xref.base.graph.__file__)) + os.sep,
)


@cache
def is_users(file: str) -> bool:
    is_helper = os.path.basename(file) in ("contextlib.py", "functools.py")
    return not (file.startswith(_PLUMBING) or is_helper)


def _line_of(equation: Any) -> str:
    stack = equation.source_info.traceback
    for code, offset in zip(*stack.raw_frames(), strict=True) if stack else ():
        if is_users(code.co_filename):
            return f"{os.path.basename(code.co_filename)}:{stack.code_addr2line(code, offset)}"
    return ""


def _is_jaxs(jaxpr: Any) -> bool:
    """Whether it is one of JAX's own functions, and no user's of the same name."""
    return f" at {_JAX}" in jaxpr.debug_info.func_src_info


def _bound(equation: Any, position: int, *arrays: Any) -> Any:
    results = equation.primitive.bind(*arrays, **equation.params)
    return results[position] if equation.primitive.multiple_results else results


class Interpreter:
    def __init__(self, graph: Builder) -> None:
        self.graph = graph
        self._constants: dict[int, Atom] = {}
        self._is_transformed = False  # within jax.grad or jax.vmap
        self._is_in_library = False

    def run(self, closed: Any, inputs: Sequence[Atom]) -> list[Atom]:
        jaxpr, constants = (
            (closed.jaxpr, closed.consts) if isinstance(closed, ClosedJaxpr) else (closed, ())
        )
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, array in zip(jaxpr.constvars, constants, strict=True):
            known[variable] = self._constant(array, variable.aval)

        def value_of(x: Any) -> Atom:
            return self._constant(x.val, x.aval) if isinstance(x, Literal) else known[x]

        outer = self.graph.line, self._is_transformed, self._is_in_library
        # JAX caches the trace of a library function, with the line of whoever first called it.
        is_in_library = self._is_in_library or (_is_jaxs(jaxpr) and bool(outer[0]))
        for equation in jaxpr.eqns:
            if not equation.outvars:  # such as jax.debug.print
                continue
            self.graph.line = outer[0] if is_in_library else _line_of(equation) or outer[0]
            self._is_transformed = outer[1] or "(" in str(equation.source_info.name_stack)
            self._is_in_library = is_in_library
            results = self._equation(equation, [*map(value_of, equation.invars)])
            known.update(zip(equation.outvars, results, strict=True))
        self.graph.line, self._is_transformed, self._is_in_library = outer
        return [*map(value_of, jaxpr.outvars)]

    def _constant(self, array: Any, aval: Any) -> Atom:
        if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended):
            raise self.graph.refusal("a random key", RANDOM)
        if not aval.shape:
            kind = next((k for k in (bool, int, float, complex) if isinstance(array, k)), None)
            return Atom(kind(array) if kind else np.asarray(array).item(), aval)
        if id(array) not in self._constants:
            symbol = self.graph.input("constant", np.array(array, aval.dtype))
            self._constants[id(array)] = Atom(symbol, aval, array)
        return self._constants[id(array)]

    def _equation(self, equation: Any, inputs: list[Atom]) -> Sequence[Atom]:
        name, params = equation.primitive.name, equation.params
        if name in _UNCHANGED:
            return inputs
        if name == "jit" and (rule := self._library_rule(equation)):
            return self._by_rule(rule, equation, inputs, {})
        if name in _CALLS:
            return self.run(params[_CALLS[name]], inputs)
        if name == "cond":
            return self.run(params["branches"][self._read(inputs[0])], inputs[1:])
        if name == "while":
            return self._while(inputs, **params)
        if name == "scan":
            return self._scan(inputs, [x.aval for x in equation.outvars], **params)
        if name.startswith(("random_", "rng_", "threefry")):
            raise self.graph.refusal("jax.random", RANDOM)
        if name in _COUNTING and all(x.is_number and not is_inexact(x.dtype) for x in inputs):
            with np.errstate(over="ignore"):
                result = _COUNTING[name](*(np.array(x.operand, x.aval.dtype) for x in inputs))
            return [Atom(result.item(), equation.outvars[0].aval)]
        if name not in RULES:
            raise self.graph.refusal(f"the primitive {name}")
        return self._by_rule(RULES[name], equation, inputs, params)

    def _library_rule(self, equation: Any) -> Rule | None:
        """A transformed function keeps its name, but not its meaning."""
        inputs, outputs, rule = LIBRARY.get(equation.params["name"], (0, 0, None))
        avals = [x.aval for x in equation.invars]
        fits = (len(equation.invars), len(equation.outvars)) == (inputs, outputs)
        is_plain = len({x.dtype for x in avals}) == 1 and "float" in avals[0].dtype.name
        is_own = fits and not self._is_transformed and _is_jaxs(equation.params["jaxpr"].jaxpr)
        return rule if is_own and is_plain else None

    def _by_rule(self, rule: Rule, equation: Any, inputs: list[Atom], params: Any) -> list[Atom]:
        avals = [x.aval for x in equation.outvars]
        try:
            results = rule(JaxStep(self.graph, avals), *inputs, **params)
        except Unsupported as how:
            raise self.graph.refusal(f"the primitive {equation.primitive.name} {how}") from None
        values = []
        for position, (x, aval) in enumerate(zip(leaves(results), avals, strict=True)):
            if isinstance(x, Symbol):
                x = self.graph.broadcast(self.graph.cast(x, aval.dtype.name), aval.shape)
            source = Computation(partial(_bound, equation, position), inputs)
            values.append(Atom(x, aval, source=source))
        return values

    def _read(self, predicate: Atom) -> int:
        value = np.asarray(predicate.evaluated())
        if value.ndim:
            raise self.graph.refusal("a while_loop under jax.vmap")
        if isinstance(predicate.operand, Symbol):
            self.graph.guard(predicate.operand, value)
        return int(value)

    def _while(
        self,
        inputs: list[Atom],
        *,
        cond_jaxpr: Any,
        body_jaxpr: Any,
        cond_nconsts: int,
        body_nconsts: int,
    ) -> list[Atom]:
        for_test, rest = inputs[:cond_nconsts], inputs[cond_nconsts:]
        for_body, carry = rest[:body_nconsts], rest[body_nconsts:]
        while self._read(self.run(cond_jaxpr, for_test + carry)[0]):
            carry = self.run(body_jaxpr, for_body + carry)
        return carry

    def _scan(
        self,
        inputs: list[Atom],
        avals: Sequence[Any],
        *,
        jaxpr: Any,
        length: int,
        num_consts: int,
        num_carry: int,
        reverse: bool,
        **_: Any,
    ) -> list[Atom]:
        constants, rest = inputs[:num_consts], inputs[num_consts:]
        carry, stacks = rest[:num_carry], rest[num_carry:]
        rows: dict[int, list[Atom]] = {}
        for n in reversed(range(length)) if reverse else range(length):
            results = self.run(jaxpr, [*constants, *carry, *(self._row(x, n) for x in stacks)])
            carry, rows[n] = results[:num_carry], results[num_carry:]
        return carry + [
            self._stacked([rows[n][position] for n in range(length)], aval)
            for position, aval in enumerate(avals[num_carry:])
        ]

    def _row(self, x: Atom, n: int) -> Atom:
        row = self.graph.subscript(x.operand, [n]) if isinstance(x.operand, Symbol) else x.operand
        source = Computation(lambda array: np.asarray(array)[n], [x])
        return Atom(row, x.aval.update(shape=x.shape[1:]), source=source)

    def _stacked(self, rows: list[Atom], aval: Any) -> Atom:
        if not rows:
            return Atom(0, aval)
        tensors = [self.graph.reshape(x.tensor(self.graph), (1, *x.shape)) for x in rows]
        source = Computation(lambda *arrays: np.stack(arrays), rows)
        return Atom(self.graph.concat(tensors, 0), aval, source=source)
