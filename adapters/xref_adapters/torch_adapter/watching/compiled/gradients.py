"""The gradients that enter a graph and those that leave it, read from autograd's nodes.

A function of xref's own around the graph would change the order in which gradients are added.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch

from xref_adapters.torch_adapter.watching.dynamo import uncompiled
from xref_adapters.torch_adapter.watching.interception import unwatched
from xref_adapters.torch_adapter.watching.sites import next_node

# Of a gradient or None for each output, and then the gradients of the inputs, by their places.
Done: TypeAlias = Callable[[list[Any], dict[int, Any]], None]


class Tap:
    """It is made before the graph runs, since that may give an input another history."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self._first = next_node()
        self._inputs = {
            (x.grad_fn, x.output_nr) if x.grad_fn else id(x): n
            for n, x in enumerate(inputs)
            if x.requires_grad
        }
        self._forms = {n: (inputs[n].shape, inputs[n].dtype) for n in self._inputs.values()}

    def attach(self, outputs: Sequence[Any], done: Done, *, keeps: bool) -> None:
        """`done` is called after each backward pass, with no gradients unless it `keeps`."""
        ends: dict[Any, int] = {}
        for n, y in enumerate(outputs):
            if self._is_inside(y.grad_fn):
                ends.setdefault((y.grad_fn, y.output_nr), n)
        sums = _Sums([x.dtype for x in outputs], self._forms, done, keeps)
        for (node, slot), n in ends.items():
            node.register_prehook(partial(sums.entering, n, slot))
        pending = [*{node for node, _ in ends}] if keeps else []
        seen = set(pending)
        while pending:
            node, to_inputs, to_outputs = pending.pop(), dict[int, int](), dict[int, int]()
            for slot, edge in enumerate(node.next_functions):
                source = id(edge[0].variable) if hasattr(edge[0], "variable") else edge
                if source in self._inputs:
                    to_inputs[slot] = self._inputs[source]
                    sums.edges[self._inputs[source]] += 1
                elif self._is_inside(edge[0]):
                    to_outputs |= {slot: ends[edge]} if edge in ends else {}
                    pending += [edge[0]] * (edge[0] not in seen)
                    seen.add(edge[0])
            if to_inputs or to_outputs:
                gives_all = isinstance(node, torch.autograd.function.BackwardCFunction)
                node.register_hook(partial(sums.leaving, to_inputs, to_outputs, gives_all))

    def _is_inside(self, node: Any) -> bool:
        return node is not None and self._first <= node._sequence_nr() < next_node()


class _Sums:
    """Autograd's nodes hold it, so it holds none of them."""

    def __init__(
        self, dtypes: Sequence[Any], forms: dict[int, Any], done: Done, keeps: bool
    ) -> None:
        self.edges = dict.fromkeys(forms, 0)
        self._dtypes, self._forms, self._done, self._keeps = dtypes, forms, done, keeps
        self._is_open = False
        self._entered: dict[int, list[Any]] = {}
        self._left: dict[int, list[Any]] = {}

    @uncompiled
    def entering(self, output: int, slot: int, gradients: Sequence[Any]) -> None:
        if not self._is_open:
            self._is_open = True
            torch.autograd.Variable._execution_engine.queue_callback(self._finish)
        if self._keeps and gradients[slot] is not None:
            self._entered.setdefault(output, []).append(_copy(gradients[slot]))

    @uncompiled
    def leaving(
        self,
        to_inputs: dict[int, int],
        to_outputs: dict[int, int],
        gives_all: bool,
        gradients: Sequence[Any],
        _: Any,
    ) -> None:
        """PyTorch's own nodes leave out the gradients that nobody asked for."""
        for slot, n in to_inputs.items():
            if gradients[slot] is not None or gives_all:
                self._left.setdefault(n, []).append(_copy(gradients[slot]))
        # What an output gets from another output's steps did not come from outside.
        for slot, n in to_outputs.items():
            if gradients[slot] is not None:
                self._entered.setdefault(n, []).append(_copy(gradients[slot], sign=-1))

    @uncompiled
    def _finish(self) -> None:
        entered, left = self._entered, self._left
        self._entered, self._left, self._is_open = {}, {}, False
        with unwatched(), torch._C.DisableTorchFunction():
            upstream = [_total(entered.get(n, []), dtype) for n, dtype in enumerate(self._dtypes)]
            found = {}
            for n, (shape, dtype) in self._forms.items() if self._keeps else ():
                if len(parts := left.get(n, [])) == self.edges[n]:
                    total = _total([x for x in parts if x is not None], dtype)
                    found[n] = torch.zeros(shape, dtype=dtype) if total is None else total
            self._done(upstream, found)


def _copy(gradient: Any, sign: int = 1) -> Any:
    if gradient is None:
        return None
    with unwatched(), torch._C.DisableTorchFunction():
        copy = gradient.detach().to("cpu", copy=True)
        return (copy.to_dense() if copy.is_sparse else copy) if sign > 0 else -copy


def _total(parts: Sequence[Any], dtype: Any) -> Any:
    if len(parts) < 2:
        return parts[0] if parts else None
    return sum(x.to(torch.promote_types(dtype, torch.float64)) for x in parts).to(dtype)  # type: ignore[union-attr]
