"""One call as a graph of the catalogue's operators, recorded on copies in the host's memory."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from xref.base.arrays import Array, dtype_of
from xref.base.graph import Recording
from xref.errors import XrefError
from xref_adapters.common.tracing import map_leaves
from xref_adapters.torch_adapter.tracing import running
from xref_adapters.torch_adapter.tracing.aten.nn import FUSED_ATTENTIONS
from xref_adapters.torch_adapter.tracing.builder import TrackingBuilder
from xref_adapters.torch_adapter.tracing.dispatch import (
    OperatorMode,
    as_passed,
    bound,
    call_of,
    run_for_form,
)
from xref_adapters.torch_adapter.tracing.memory import Memory
from xref_adapters.torch_adapter.tracing.tensors import tensors_in
from xref_adapters.torch_adapter.watching.copies import Copy
from xref_adapters.torch_adapter.watching.definitions import DEFINITIONS
from xref_adapters.torch_adapter.watching.schemas import produced


class _CallBuilder(TrackingBuilder):
    def refusal(self, step: str, why: str = "xref cannot follow it") -> XrefError:
        """The report names the call and its line."""
        return XrefError(why if step == f"aten.{self.name}" else f"{step}: {why}")


def _on_the_host(nest: Any) -> Any:
    def moved(x: Any) -> Any:
        if isinstance(x, torch.device):
            return torch.device("cpu")
        return x.tensor() if isinstance(x, Copy) else x

    return map_leaves(moved, nest)


def recorded(
    operator: Any, arguments: Mapping[str, Any], result: Any, outputs: Sequence[Copy | None]
) -> tuple[Recording, list[Array]]:
    """With the outputs that it has an answer for. `result` is in the operator's own nesting."""
    # A tensor that stands for a rule's result cannot be read as the kernel's own too.
    real = _on_the_host(result)
    arguments, result = _on_the_host(dict(arguments)), _on_the_host(result)
    arguments |= {"pin_memory": False} if "pin_memory" in arguments else {}
    name = operator._schema.name.partition("::")[2]
    graph, definition = _CallBuilder(name, line=""), DEFINITIONS.get(name)
    memory = Memory(graph)

    def run(called: Any, given: Mapping[str, Any]) -> Any:
        """The kernel is not run twice, and the host may lack it."""
        is_the_call = called is operator and not mode.is_decomposing
        if not is_the_call or not tensors_in([result]):
            return run_for_form(called, given)
        return _in_declared_form(operator, arguments, result)

    mode = OperatorMode(graph, memory, run)
    with torch._C._ExcludeDispatchKeyGuard(running.AUTOGRAD):
        try:
            for parameter, value in arguments.items():
                for tensor in tensors_in([value]):
                    memory.add_input(parameter, tensor)
            with mode:
                if definition:
                    defined = definition(operator, arguments, real)
                else:
                    defined = call_of(operator, arguments)
            ours = produced(operator, arguments, defined)
            if len(ours) != len(outputs):
                raise XrefError(f"it gives {len(outputs)} tensors, and its definition {len(ours)}")
            pairs = [
                (number, memory.read(x), given.array)
                for number, (x, given) in enumerate(zip(ours, outputs, strict=True))
                if x is not None and given is not None and not memory.is_lacking(x)
            ]
        finally:
            memory.restore()
    # Backends differ in the form of what they save for the backward pass.
    symbols = [
        graph.reshape(graph.cast(x, dtype_of(real)), real.shape)
        if number and np.prod(x.shape) == real.size
        else x
        for number, x, real in pairs
    ]
    kept = [n for n, (number, _, real) in enumerate(pairs) if real.size or not number]
    return graph.finish([symbols[n] for n in kept], 0), [pairs[n][2] for n in kept]


def recorded_forward(
    operator: Any, arguments: Mapping[str, Any]
) -> tuple[Recording, list[Array]] | None:
    """Of attention's backward call: the forward one, with the results that it is said to have."""
    name = operator._schema.name.partition("::")[2].removesuffix("_backward")
    if name not in FUSED_ATTENTIONS or "logsumexp" not in arguments:
        return None
    forward = getattr(torch.ops.aten, name).default
    given = bound(forward, (), arguments)
    saved = arguments["out"], arguments["logsumexp"], *[None] * (len(forward._schema.returns) - 2)
    return recorded(forward, given, saved, saved)


def _in_declared_form(operator: Any, arguments: Mapping[str, Any], result: Any) -> Any:
    """A kernel's word is not taken for the shape and the dtype of its first result."""

    def as_meta(x: Any) -> Any:
        if isinstance(x, torch.Tensor):
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
        return torch.device("meta") if isinstance(x, torch.device) else x

    first = result[0] if isinstance(result, list | tuple) else result
    if not (isinstance(first, torch.Tensor) and tensors_in(arguments)):
        return result
    with suppress(Exception):  # its size depends on its data, or PyTorch declares none
        form = tensors_in([call_of(operator, map_leaves(as_meta, dict(arguments)))])[0]
        if (form.shape, form.dtype) != (first.shape, first.dtype):
            declared = torch.zeros(form.shape, dtype=form.dtype)
            return map_leaves(lambda x: declared if x is first else x, result)
    return result


def recorded_as(
    reference: Callable[..., Any],
    operator: Any,
    arguments: Mapping[str, Any],
    outputs: Sequence[Copy | None],
) -> tuple[Recording, list[Array]]:
    """A reference takes the operator's arguments. It returns its results, then what it writes."""
    recording = running.trace(reference, *as_passed(operator, _on_the_host(dict(arguments))))
    real = [x.array for x in outputs if x is not None]
    if (count := len(recording.graph.outputs)) != len(real):
        raise XrefError(f"it gives {len(real)} tensors, and its reference {count}")
    return recording, real
