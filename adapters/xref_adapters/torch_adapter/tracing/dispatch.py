"""Records ATen's operators as PyTorch runs them.

Autograd's dispatch keys are off meanwhile, so that composite operators such as `linear` arrive
whole, and nothing is saved for a backward pass.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import HigherOrderOperator
from torch.overrides import enable_reentrant_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from xref.base.graph import Symbol
from xref_adapters.torch_adapter.tracing.aten import rule_for
from xref_adapters.torch_adapter.tracing.aten.call import Call, Rule
from xref_adapters.torch_adapter.tracing.builder import SIZED_BY_DATA, TrackingBuilder
from xref_adapters.torch_adapter.tracing.decompositions import (
    decomposition_of,
    functional_form,
    has_kernel,
    is_composite,
)
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.tensors import (
    dtype_name,
    is_under_no_grad,
    tensors_in,
    to_array,
)

aten = torch.ops.aten


def named(names: str) -> frozenset[Any]:
    return frozenset(getattr(aten, name) for name in names.split() if hasattr(aten, name))


EMPTY = named("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
_COPIES = named("to _to_copy type_as clone contiguous")
# They write some elements of their first argument, and need not read the others.
_PARTIAL_WRITES = named("index_put_ index_copy_ index_fill_ masked_fill_ masked_scatter_ scatter_")
_READS = named("item _local_scalar_dense is_nonzero _nested_tensor_from_mask_left_aligned")
_POSITIONS = named("tril_indices triu_indices")  # they depend on sizes alone
METADATA = named(
    """
    sym_size sym_stride sym_numel sym_storage_offset sym_is_contiguous size stride numel dim
    is_contiguous is_same_size is_set_to is_pinned is_floating_point is_complex result_type
    _has_compatible_shallow_copy_type _fused_sdp_choice record_stream
    _assert_async _assert_tensor_metadata _linalg_check_errors
    """
)
# A CPU may be a hundred times slower at these in 16 bits than in 32.
_PRODUCTS = named(
    """
    matmul mm bmm addmm baddbmm linear einsum scaled_dot_product_attention convolution
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d
    """
)
_HALF = (torch.float16, torch.bfloat16)
RUNNING = ("running_mean", "running_var")  # written to, whatever the schema says


class OperatorMode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True  # so as to refuse them by name

    def __init__(
        self, graph: TrackingBuilder, memory: Memory, run: Callable[..., Any] | None = None
    ) -> None:
        """`run` gives the results of an operator that has a rule, from its arguments by name."""
        super().__init__()
        self.graph, self.memory, self._run = graph, memory, run or run_for_form
        self.in_custom_function: set[Symbol] = set()
        self.gradients: set[Symbol] = set()  # their tensors hold only zeros
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would import torch._dynamo, which takes seconds

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            return self._follow(operator, args, kwargs or {})

    @property
    def is_decomposing(self) -> bool:
        return bool(self._decomposing)

    def guard(self, tensor: Any) -> None:
        symbol = self.memory.read(tensor)
        self._need_values([symbol], "reading a value")
        self.graph.guard(symbol, to_array(tensor).copy())

    def _follow(self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if isinstance(operator, HigherOrderOperator):
            raise self.graph.refusal(operator.name())
        packet = operator.overloadpacket
        run = partial(operator, *args, **kwargs)
        if packet in METADATA or operator.namespace == "profiler":
            return run()
        if packet in _READS:
            self.guard(tensors_in(args)[-1])
            return run()
        if packet in _POSITIONS:
            return self._lift(operator, run())
        if packet in EMPTY and "out" not in kwargs:
            return self._unwritten(run())
        flags = self.memory.written(args[0]) if packet in _COPIES else None
        if flags is not None and not flags.any() and (copy := run()) is not args[0]:
            return self._unwritten(copy)
        if special := self._SPECIAL.get(packet):
            return special(self, operator, *args, **kwargs)
        arguments = bound(operator, args, kwargs)
        if is_random(operator, arguments):
            raise self.graph.refusal(self._step(operator), "its result is random")
        rule = rule_for(operator)
        if rule and not (_autocast_reaches_inside(operator) and not operator.is_view):
            result = self._by_rule(rule, operator, arguments)
            if result is not NotImplemented:
                return result
        elif operator._schema.is_mutable and (functional := functional_form(operator)):
            return self._in_place(operator, functional, args, kwargs)
        return self._decomposed(operator, args, kwargs)

    def _by_rule(self, rule: Rule, operator: Any, arguments: Mapping[str, Any]) -> Any:
        graph, memory = self.graph, self.memory
        running = {x: arguments[x].clone() for x in RUNNING if arguments.get(x) is not None}
        result = self._run(operator, {**arguments, **running})
        results = [*result] if isinstance(result, list | tuple) else [result]
        first = next(iter(arguments.values()), None)
        aliases = [_shares_memory(tensor, first) for tensor in results]
        call = Call(graph, memory.peek if any(aliases) else memory.read, arguments, results)
        symbols = rule(call)
        if symbols is NotImplemented:
            return symbols
        symbols = [symbols] if isinstance(symbols, Symbol) else symbols
        for tensor, symbol, is_view in zip(results, symbols, aliases, strict=True):
            if not isinstance(tensor, torch.Tensor) or tensor is first:
                continue
            if symbol is None:
                memory.add_unwritten(tensor, self._step(operator))
            elif is_view:
                memory.add_view(tensor, self._finished(symbol, tensor), first)
            else:
                memory.add_result(tensor, self._finished(symbol, tensor))
        for name, symbol in call.updates.items():
            updated = graph.stop_gradient(self._finished(symbol, running[name]))
            memory.write(arguments[name], running[name], updated)
        if symbols and symbols[0] and graph.op_of(symbols[0]) in SIZED_BY_DATA:
            self._need_values(symbols[:1], self._step(operator))
        return result

    def _finished(self, symbol: Symbol, tensor: Any) -> Symbol:
        symbol = self.graph.cast(symbol, dtype_name(tensor.dtype))
        if is_under_no_grad():
            return self.graph.stop_gradient(symbol)
        if not torch.is_grad_enabled():
            self.in_custom_function.add(symbol)
        return symbol

    def _in_place(
        self, operator: Any, functional: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """The functional form, and then a copy."""
        memory = self.memory
        names = [x.name for x in operator._schema.arguments if x.is_out]
        targets = tensors_in([kwargs[name] for name in names] or args[0])
        options = {name: value for name, value in kwargs.items() if name not in names}
        if names and any(x.name == "pin_memory" for x in functional._schema.arguments):
            options.update(dtype=targets[0].dtype, device=targets[0].device)
        with self._partly_written(operator, functional, args, options) as written:
            results = tensors_in(self._follow(functional, args, options))
        for target, result in zip(targets, results, strict=True):
            if torch.Tag.inplace_view in operator.tags:
                memory.rebind(target, result)
                continue
            if names and target.shape != result.shape:
                memory.rebind(target, self._unwritten(target.new_empty(result.shape)))
            if target.shape != result.shape or not torch.can_cast(result.dtype, target.dtype):
                given, room = (f"{dtype_name(x.dtype)}{[*x.shape]}" for x in (result, target))
                raise RuntimeError(f"{self._step(operator)} cannot write {given} to {room}")
            if result is not target:
                symbol = self.graph.cast(memory.read(result), dtype_name(target.dtype))
                memory.write(target, result, symbol, written)
        if not operator._schema.returns:
            return None
        return targets[0] if len(targets) == 1 else tuple(targets)

    @contextmanager
    def _partly_written(
        self, operator: Any, functional: Any, args: Sequence[Any], options: Mapping[str, Any]
    ) -> Iterator[Any]:
        """Lets a step fill part of `torch.empty`. It gives the flags of what is then written."""
        arguments = bound(functional, args, options)
        partial_write = operator.overloadpacket in _PARTIAL_WRITES
        if (
            not partial_write
            or arguments.get("accumulate")
            or arguments.get("reduce")
            or (flags := self.memory.written(args[0])) is None
        ):
            yield True
        else:
            before = flags.clone()
            for name in arguments.keys() & {"values", "value", "source", "src"}:
                given = arguments[name]
                is_tensor = isinstance(given, torch.Tensor)
                arguments[name] = torch.ones_like(given, dtype=torch.bool) if is_tensor else True
            after = run_for_form(functional, {**arguments, "self": before})
            flags.fill_(True)
            try:
                yield after
            finally:
                flags.copy_(before)

    def _decomposed(self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        decomposition = decomposition_of(operator)
        # Some decompositions end in the operator itself. Others call it once, on simpler arguments.
        if decomposition and self._decomposing.count(operator) < 2:
            autocast = _autocast_reaches_inside(operator)
            self._decomposing.append(operator)
            try:
                with enable_reentrant_dispatch() if autocast else nullcontext(), self:
                    result = decomposition(*args, **kwargs)
            finally:
                self._decomposing.pop()
            if result is not NotImplemented:
                return result
        raise self.graph.refusal(self._step(operator))

    def _step(self, operator: Any) -> str:
        """The operator that the user called, and not a part of it."""
        return str((self._decomposing or [operator])[0].overloadpacket)

    def _need_values(self, symbols: Sequence[Symbol], step: str) -> None:
        nodes = self.graph.nodes_for(symbols) if self.gradients else []
        if any(x in self.gradients for node in nodes for x in node.outputs):
            raise self.graph.refusal(step, "it depends on a gradient, which tracing does not run")

    def _unwritten(self, tensor: Any) -> Any:
        self.memory.add_unwritten(tensor)
        return tensor

    def _lift(self, operator: Any, tensor: Any) -> Any:
        """A tensor made from Python's or NumPy's data."""
        if tensor in self.memory.views:
            return tensor
        if tensor.ndim or tensor.is_complex():
            self.memory.add_input("constant", tensor, copy=True)
        else:
            self.memory.add_result(tensor, self.graph.full(tensor.item(), dtype_name(tensor.dtype)))
        return tensor

    def _copy(self, operator: Any, target: Any, source: Any, non_blocking: bool = False) -> Any:
        if not isinstance(source, torch.Tensor):
            return self._follow(aten.fill_.Scalar, (target, source), {})
        rule = rule_for(aten.copy.default)
        assert rule
        symbol = rule(Call(self.graph, self.memory.read, {"src": source}, [target]))
        self.memory.write(target, source, self._finished(symbol, target))
        return target

    def _equal(self, operator: Any, x: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
        if operator.overloadpacket == aten.equal and x.shape != y.shape:
            return False
        with self:
            same = (
                x == y if operator.overloadpacket == aten.equal else x.isclose(y, *args, **kwargs)
            )
            return bool(same.all())

    def _as_strided(
        self, operator: Any, x: Any, size: Any, stride: Any, storage_offset: Any = None
    ) -> Any:
        """Its strides count through memory, and not through x."""
        result = operator(x, size, stride, storage_offset)
        self.memory.add_strided(result, x)
        return result

    def _resize(self, operator: Any, x: Any, size: Any, **options: Any) -> Any:
        size = size.shape if isinstance(size, torch.Tensor) else size
        with self:
            resized = x.new_empty(size)
            if tuple(size) == x.shape:
                return x
            if resized.numel() <= x.numel():
                resized = x.as_strided(size, resized.stride())
            elif x.numel():
                resized.view(-1)[: x.numel()] = x.as_strided([x.numel()], [1])
        self.memory.rebind(x, resized)
        return x

    def _repeat_interleave(self, operator: Any, *args: Any, **kwargs: Any) -> Any:
        if operator != aten.repeat_interleave.Tensor:
            if rule := rule_for(operator):
                return self._by_rule(rule, operator, bound(operator, args, kwargs))
            return self._decomposed(operator, args, kwargs)
        self.guard(args[0])  # the counts decide a size, and the result is only positions
        return self._lift(operator, operator(*args, **kwargs))

    _SPECIAL: Mapping[Any, Callable[..., Any]] = {
        aten.lift_fresh: _lift,
        aten.copy_: _copy,
        aten.equal: _equal,
        aten.allclose: _equal,
        aten.as_strided: _as_strided,
        aten.resize_: _resize,
        aten.resize_as_: _resize,
        aten.repeat_interleave: _repeat_interleave,
    }


def has_own_handling(operator: Any) -> bool:
    """Whether it is followed with neither a rule nor a decomposition."""
    return operator.overloadpacket in {*METADATA, *_READS, *EMPTY, *OperatorMode._SPECIAL}


@cache
def _parameters(operator: Any) -> list[tuple[str, Any, bool]]:
    return [(x.name, x.default_value, x.kwarg_only) for x in operator._schema.arguments]


def bound(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: args[n] if n < len(args) else kwargs.get(name, default)
        for n, (name, default, _) in enumerate(_parameters(operator))
    }


def as_passed(operator: Any, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    args = [arguments[name] for name, _, keyword in _parameters(operator) if not keyword]
    kwargs = {name: arguments[name] for name, _, keyword in _parameters(operator) if keyword}
    return args, kwargs


def call_of(operator: Any, arguments: Mapping[str, Any]) -> Any:
    args, kwargs = as_passed(operator, arguments)
    return operator(*args, **kwargs)


def run_for_form(operator: Any, arguments: Mapping[str, Any]) -> Any:
    if operator.overloadpacket in _PRODUCTS and "out_dtype" not in arguments:
        tensors = [x for x in tensors_in(arguments) if x.is_floating_point()]
        dtype = tensors[0].dtype if tensors else None
        if dtype in _HALF and all(x.is_cpu and x.dtype == dtype for x in tensors):
            wide = tree_map_only(
                torch.Tensor, lambda x: x.float() if x.dtype == dtype else x, dict(arguments)
            )
            return call_of(operator, wide).to(dtype)
    return call_of(operator, arguments)


def _shares_memory(x: Any, y: Any) -> bool:
    both = isinstance(x, torch.Tensor) and isinstance(y, torch.Tensor)
    return both and (x is y or torch._C._is_alias_of(x, y))


def is_random(operator: Any, arguments: Mapping[str, Any]) -> bool:
    rates = arguments.keys() & {"dropout_p", "dropout", *(["p"] * ("dropout" in operator.name()))}
    if not rates and torch.Tag.nondeterministic_seeded not in operator.tags:
        return False
    return not (
        any(arguments.get(name) == 0 for name in rates)
        or any(arguments.get(name) is False for name in ("train", "training"))
        or arguments.get("num_layers") == 1  # a recurrent network drops only between layers
    )


def _autocasts_on_cpu() -> bool:
    try:
        return bool(torch.is_autocast_enabled("cpu"))
    except TypeError:  # it takes a device only from torch 2.4
        return bool(torch.is_autocast_cpu_enabled())


def _autocast_reaches_inside(operator: Any) -> bool:
    """Whether autocast leaves this operator alone, but may cast for those that it calls."""
    if not is_composite(operator):
        return False
    with enable_reentrant_dispatch():
        if not torch._C._is_any_autocast_enabled():
            return False
        key = DispatchKey.AutocastCPU if _autocasts_on_cpu() else DispatchKey.AutocastCUDA
    return not has_kernel(operator, key)
