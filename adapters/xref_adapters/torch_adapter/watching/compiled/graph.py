"""A graph as Dynamo gave it to a backend, and its recording in the catalogue's operators."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import attrgetter
from types import CodeType
from typing import Any, TypeAlias, TypeVar

import torch
from torch import fx

import xref_adapters
from xref.base.graph import Recorder, Recording
from xref.errors import XrefError
from xref_adapters.torch_adapter.tracing.builder import TrackingBuilder
from xref_adapters.torch_adapter.tracing.dispatch import OperatorMode
from xref_adapters.torch_adapter.tracing.functions import FunctionMode
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.running import AUTOGRAD
from xref_adapters.torch_adapter.tracing.tensors import is_plain, tensors_in, wait_for
from xref_adapters.torch_adapter.watching.interception import keys_set

_T = TypeVar("_T")
ReferenceOf: TypeAlias = Callable[[Any], Callable[..., Any] | None]  # of a custom operator
NAME = "compiled_graph"  # of its recording
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_PLUMBING = tuple(os.path.dirname(x.__file__ or "") + os.sep for x in (torch, xref_adapters))
# They only say how their graph is to be compiled.
_WRAPPERS = ("tag_activation_checkpoint", "wrap_activation_checkpoint", "wrap")


@dataclass(frozen=True)
class Recorded:
    recording: Recording  # its outputs are the graph's tensors, and then the inputs that it writes
    written: Sequence[int]  # by their place among the graph's tensor inputs
    why_no_gradient: str


@dataclass(eq=False)
class Graph:
    name: str
    module: Any  # None if it was compiled before the trace began
    held: Sequence[Any] = ()  # the tensors that it has as attributes, which are its last inputs
    reason: str = ""  # why the last call that was due could not be recorded

    @classmethod
    def of(cls, module: Any, code: CodeType) -> "Graph":
        number = torch._guards.CompileContext.current_compile_id()
        function = getattr(code, "co_qualname", code.co_name)
        function = re.sub(r"torch_dynamo_resume_in_(\w+?)_at_\d+", r"\1", function)
        function = function.rpartition("<locals>.")[2]
        # A decorator's name says nothing of the model.
        is_wrapper = code.co_filename.startswith(_PLUMBING) or function == "wrapper"
        owner = "" if is_wrapper else f" of {function}"
        copy = _copy_of(module)
        return cls(f"compiled graph {number}{owner}", copy, _lift_tensors(copy))

    @classmethod
    def unknown(cls, name: str) -> "Graph":
        return cls(f"compiled graph {name.removeprefix('__compiled_fn_').split('_')[0]}", None)

    def need_known(self, args: Sequence[Any]) -> None:
        if self.module is None:
            raise XrefError("it was compiled before the trace began; call torch.compiler.reset()")
        if not all(map(is_plain, tensors_in(args))):
            raise XrefError("it takes a tensor that is not dense, or of a dtype that xref lacks")

    def run(self, args: Sequence[Any], reference_of: ReferenceOf) -> Any:
        return _Steps(self.module, None, reference_of).run(*args)

    def in_a_new_thread(self, work: Callable[[], _T], args: Sequence[Any]) -> _T:
        """With this one's autocast. A graph that is refused halfway may leave a mode on."""
        devices = {"cpu", *(x.device.type for x in tensors_in(args))}
        casts = {x: torch.get_autocast_dtype(x) for x in devices if torch.is_autocast_enabled(x)}
        switches = any(x.target is torch._C._set_grad_enabled for x in self.module.graph.nodes)
        has_grad = torch.is_grad_enabled() or not switches
        wait_for(tensors_in(args))

        def begin() -> _T:
            torch.set_grad_enabled(has_grad)
            torch.autocast_increment_nesting()  # or leaving one would clear the program's cache
            for device, dtype in casts.items():
                torch.set_autocast_enabled(device, True)
                torch.set_autocast_dtype(device, dtype)
            with torch._C._ExcludeDispatchKeyGuard(AUTOGRAD):
                return work()

        with ThreadPoolExecutor(1, "xref") as thread:
            return thread.submit(begin).result()

    def recorded(self, args: Sequence[Any], reference_of: ReferenceOf) -> Recorded:
        def record() -> Recorded:
            with keys_set(False):
                return self._recorded(args, reference_of)

        self.need_known(args)
        return self.in_a_new_thread(record, args)

    def _recorded(self, args: Sequence[Any], reference_of: ReferenceOf) -> Recorded:
        builder = TrackingBuilder(NAME, line="")
        memory = Memory(builder)
        operators = OperatorMode(builder, memory)
        names = [_name_of(x) for x in self.module.graph.nodes if x.op == "placeholder"]
        aliases = [x.detach() if isinstance(x, torch.Tensor) else x for x in args]
        try:
            inputs = [
                (alias, memory.add_input(name, alias), x.requires_grad)
                for name, alias, x in zip(names, aliases, args, strict=True)
                if isinstance(x, torch.Tensor)
            ]
            with FunctionMode(operators), operators:
                results = _Steps(self.module, builder, reference_of).run(*aliases)
            written = [n for n, (x, first, _) in enumerate(inputs) if memory.read(x) != first]
            tensors = [*tensors_in(results), *(inputs[n][0] for n in written)]
            outputs = [*map(memory.read, tensors)]
        finally:
            memory.restore()
        leaves = [symbol for _, symbol, requires_grad in inputs if requires_grad]
        why = ""
        if builder.hides_a_gradient(outputs, leaves):
            why = "it writes to a tensor where autograd does not see it"
        elif any("autograd_function_apply" in x.name for x in self.module.graph.nodes):
            why = "it has an autograd.Function, whose backward rule xref does not follow"
        return Recorded(builder.finish(outputs, 0, leaves), written, why)


def _copy_of(module: Any) -> Any:
    """With its lines, and without the tensors that Dynamo notes beside them."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    for node in graph.nodes:
        frames = _FRAME.findall(node.meta.get("stack_trace") or "")
        lines = [f"{os.path.basename(x)}:{n}" for x, n in frames if not x.startswith(_PLUMBING)]
        node.meta = {"line": lines[-1] if lines else ""}
    copy = fx.GraphModule(module, graph)
    for name, part in [*copy.named_children()]:
        if isinstance(part, fx.GraphModule):
            setattr(copy, name, _copy_of(part))
    return copy


def _lift_tensors(module: Any) -> list[Any]:
    """Makes inputs of its attributes, since it may write to them, as an optimiser's graph does."""
    held, graph = [], module.graph
    first_step = next(x for x in graph.nodes if x.op != "placeholder")
    with graph.inserting_before(first_step):
        attributes = [x for x in graph.nodes if x.op == "get_attr"]
        for node in attributes:
            if isinstance(value := attrgetter(node.target)(module), torch.Tensor):
                held.append(value)
                node.replace_all_uses_with(graph.placeholder(node.name))
    return held


def _name_of(placeholder: Any) -> str:
    """Dynamo calls self.fc.weight l_self_modules_fc_parameters_weight_."""
    name = re.sub(r"^[lg]_(self_)?|(modules|parameters|buffers)_", "", placeholder.name)
    return name.strip("_") or "x"


class _Steps(fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, recorder: Recorder | None, reference_of: ReferenceOf) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._recorder, self._reference_of = recorder, reference_of

    def run_node(self, node: Any) -> Any:
        if self._recorder:
            self._recorder.line = node.meta.get("line", "")
        return super().run_node(node)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(target, torch._ops.HigherOrderOperator) and target.name() in _WRAPPERS:
            return _Steps(args[0], self._recorder, self._reference_of).run(*args[1:])
        operator = getattr(target, "default", target)
        is_pure = isinstance(operator, torch._ops.OpOverload) and not operator._schema.is_mutable
        return ((is_pure and self._reference_of(operator)) or target)(*args, **kwargs)
