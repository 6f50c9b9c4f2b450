"""Which tensor of the graph each of PyTorch's tensors holds, through views and in-place steps.

Each tensor is a view of a base: an input, or a step's fresh result. A write gives the base a new
symbol, and a view that is read afterwards is taken from that anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import torch
from torch.utils.weak import WeakIdKeyDictionary

from xref.base.graph import Node, Symbol, users_line
from xref_adapters.torch_adapter.tracing.builder import MARKS, TrackingBuilder
from xref_adapters.torch_adapter.tracing.tensors import (
    DTYPES,
    dtype_name,
    is_under_no_grad,
    to_array,
)

_SAMPLED_BYTES = 256
_INVERTIBLE = {"reshape", "permute_dims", "narrow", "conj", *MARKS}


class Layout(NamedTuple):
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int

    @classmethod
    def of(cls, tensor: Any) -> "Layout":
        return cls(tensor.shape, tensor.stride(), tensor.storage_offset())

    def end(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum(max(size - 1, 0) * stride for size, stride in steps)


@dataclass(eq=False)
class Base:
    symbol: Symbol
    layout: Layout
    writes_seen: int = 0


@dataclass(eq=False)
class View:
    base: Base
    source: Symbol  # what the base held when the steps were taken
    steps: tuple[Node, ...]
    symbol: Symbol


@dataclass
class Storage:
    sample: Any  # of its bytes, to notice a write that PyTorch's dispatcher did not see
    base: Base | None = None  # None if it is the caller's
    original: Any = None  # the caller's bytes, once they have been written to
    written: Any = None  # a flag for each element, while some are still as `empty` left them
    lacking: str = ""  # the operator that made it, if it is a result that the catalogue lacks
    # The caller's tensors may overlap, and each is a base.
    writes: list[tuple[Base, Layout, Symbol]] = field(default_factory=list)

    @property
    def is_callers(self) -> bool:
        return self.base is None


class Memory:
    def __init__(self, graph: TrackingBuilder) -> None:
        self.graph = graph
        self.views = WeakIdKeyDictionary()
        self._storages: WeakKeyDictionary[Any, Storage] = WeakKeyDictionary()
        self._keys: dict[int, Any] = {}
        self._borrowed: list[tuple[Any, Any, bool, Any]] = []
        self._constants: list[tuple[ref[Any], str]] = []

    def add_input(self, name: str, tensor: Any, *, copy: bool = False) -> Symbol:
        self._need_plain(tensor)
        storage = self._storages.setdefault(self._key(tensor), Storage(None))
        if not storage.is_callers:
            raise self.graph.refusal("a tensor that shares memory with another, but is no view")
        if storage.sample is None:
            storage.sample = _sample(tensor).clone()
        before = tensor
        if storage.original is not None:
            before = tensor.new_empty(0).set_(
                storage.original.untyped_storage(), *_set_arguments(tensor)
            )
        symbol = self.graph.input(name, to_array(before).copy() if copy else to_array(before))
        self.views[tensor] = View(Base(symbol, Layout.of(tensor)), symbol, (), symbol)
        grad = tensor.grad if tensor.is_leaf else None
        self._borrowed.append((tensor, tensor.data, tensor.requires_grad, grad))
        return symbol

    def add_result(self, tensor: Any, symbol: Symbol) -> None:
        self._need_plain(tensor)
        base = Base(symbol, Layout.of(tensor))
        self._storages[self._key(tensor)] = Storage(_sample(tensor).clone(), base)
        self.views[tensor] = View(base, symbol, (), symbol)

    def add_unwritten(self, tensor: Any, lacking: str = "") -> None:
        self.add_result(tensor, self.graph.full(0, dtype_name(tensor.dtype), tensor.shape))
        flags = torch.ones(Layout.of(tensor).end(), dtype=torch.bool, device=tensor.device)
        flags.as_strided(*Layout.of(tensor)).fill_(False)
        storage = self._storage(tensor)
        storage.written, storage.lacking = flags, lacking

    def add_view(self, tensor: Any, symbol: Symbol, parent: Any) -> None:
        of = self._view(parent)
        steps = (*of.steps, *self.graph.nodes_for([symbol], of.symbol))
        self.views[tensor] = View(of.base, of.source, steps, symbol)

    def add_strided(self, tensor: Any, parent: Any) -> None:
        """Any view of the memory of its parent's base, if that has no gaps."""
        graph, of = self.graph, self._view(parent)
        (shape, strides, offset), wanted = of.base.layout, Layout.of(tensor)
        axes = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        dense = all(
            shape[axis] == 1 or strides[axis] == prod(shape[later] for later in axes[n + 1 :])
            for n, axis in enumerate(axes)
        )
        inside = offset <= wanted.offset and wanted.end() <= of.base.layout.end()
        if not (dense and inside) or of.source.dtype != of.symbol.dtype or tensor.is_conj():
            raise graph.refusal("as_strided", "it may read memory that is no part of its input")
        # Steps that only concern gradients are kept. After any other, a leaf would be lost.
        marks = [*takewhile(lambda step: step.op in MARKS, of.steps)]
        later = {step.op for step in of.steps[len(marks) :]}
        if "asarray" in later:
            raise graph.refusal("as_strided of a leaf that is a view")
        whole = graph.permute(marks[-1].outputs[0] if marks else of.source, axes)
        attrs: dict[str, Any] = {"size": [*wanted.shape], "stride": [*wanted.strides]}
        attrs["storage_offset"] = wanted.offset - offset
        symbol = graph.op("as_strided", [whole], wanted.shape, whole.dtype, **attrs)
        symbol = graph.stop_gradient(symbol) if "stop_gradient" in later else symbol
        steps = graph.nodes_for([symbol], of.source)
        self.views[tensor] = View(of.base, of.source, tuple(steps), symbol)

    def rebind(self, tensor: Any, other: Any) -> None:
        """Makes a tensor the same view of the same memory as another."""
        self._view(tensor)  # the caller's is noted, to be restored
        self.views[tensor] = self._view(other)
        tensor.data = other

    def peek(self, tensor: Any) -> Symbol:
        """Its symbol, for a step that does not read its elements."""
        return self._view(tensor).symbol

    def read(self, tensor: Any) -> Symbol:
        symbol = self.peek(tensor)
        if (flags := self.written(tensor)) is not None and not flags.all():
            if lacking := self._storage(tensor).lacking:
                raise self.graph.refusal(f"reading this result of {lacking}")
            why = "nothing that xref can follow has written them"
            raise self.graph.refusal("reading elements of torch.empty", why)
        self._need_unchanged(tensor)
        return symbol

    def is_lacking(self, tensor: Any) -> bool:
        """Whether it is a result that the catalogue has no answer for."""
        self._view(tensor)
        return bool(self._storage(tensor).lacking)

    def written(self, tensor: Any) -> Any:
        """A view of the flags of its elements, or None if its whole memory has been written."""
        self._view(tensor)
        flags = self._storage(tensor).written
        if flags is not None and tensor.is_complex() != (
            "complex" in self.base(tensor).symbol.dtype
        ):
            return flags.clone()  # its layout counts other elements
        return None if flags is None else flags.as_strided(*Layout.of(tensor))

    def base(self, tensor: Any) -> Base:
        return self._view(tensor).base

    def write(self, tensor: Any, values: Any, symbol: Symbol, written: Any = True) -> None:
        """Copies values into a tensor. `written` flags those that are defined."""
        view, storage = self._view(tensor), self._storage(tensor)
        self._need_unchanged(tensor)
        if storage.is_callers and storage.original is None:
            storage.original = _bytes(tensor).clone()
        tensor.copy_(values)
        storage.sample = _sample(tensor).clone()
        if storage.written is not None:
            self.written(tensor)[...] = written
            storage.written = None if storage.written.all() else storage.written
        base, old = view.base, view.base.symbol
        if 0 not in base.layout.strides and all(step.op in _INVERTIBLE for step in view.steps):
            base.symbol = symbol
            for step in reversed(view.steps):
                base.symbol = self._undo(step, base.symbol)
        else:
            base.symbol = self._overlay(base, Layout.of(tensor), symbol)
        if is_under_no_grad() or any(step.op == "stop_gradient" for step in view.steps):
            self.graph.hidden_writes.append((old, base.symbol))
        if storage.is_callers:
            storage.writes.append((base, Layout.of(tensor), symbol))
            base.writes_seen += 1

    def restore(self) -> None:
        """Puts the caller's tensors back as they were."""
        for tensor, data, requires_grad, grad in self._borrowed:
            storage = self._storage(data)
            if storage.original is not None:
                _bytes(data).copy_(storage.original)
                storage.original = None
            if not tensor.is_set_to(data) or tensor.dtype != data.dtype:
                tensor.data = data
            if tensor.is_leaf and (
                tensor.requires_grad != requires_grad or tensor.grad is not grad
            ):
                tensor.requires_grad, tensor.grad = requires_grad, grad

    def need_constants_alive(self) -> None:
        """After the call: a tensor that the function closes over outlives it.

        One that has gone was made where tracing cannot see, as in another thread or by DLPack.
        """
        self._borrowed.clear()
        for constant, line in self._constants:
            if constant() is None:
                self.graph.line = line
                raise self.graph.refusal("a tensor that was made outside PyTorch's operators")

    def _add_unseen(self, tensor: Any) -> None:
        """No step made it, so the function closes over it, unless it is a new `nn.Parameter`."""
        self._need_plain(tensor)
        graph, storage = self.graph, self._storages.get(self._key(tensor))
        base = storage.base if storage and isinstance(tensor, torch.nn.Parameter) else None
        if base and (base.layout, base.symbol.dtype) == (
            Layout.of(tensor),
            dtype_name(tensor.dtype),
        ):
            leaf = graph.apply("asarray", graph.stop_gradient(base.symbol))
            steps = tuple(graph.nodes_for([leaf], base.symbol))
            self.views[tensor] = View(base, base.symbol, steps, leaf)
            return
        self.add_input("constant", tensor)
        if storage is None:
            self._constants.append((ref(tensor), users_line()))

    def _key(self, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        if storage is tensor.untyped_storage():
            return storage
        # torch 2.1 makes a new object each time, so the first is kept, and with it the memory.
        return self._keys.setdefault(storage._cdata, storage)

    def _storage(self, tensor: Any) -> Storage:
        return self._storages[self._key(tensor)]

    def _view(self, tensor: Any) -> View:
        """Brought up to date."""
        if tensor not in self.views:
            self._add_unseen(tensor)
        view: View = self.views[tensor]
        base = view.base
        for _, layout, symbol in self._storage(tensor).writes[base.writes_seen :]:
            base.symbol = self._overlay(base, layout, symbol)
            base.writes_seen += 1
        if view.source != base.symbol:
            new = {view.source: base.symbol}
            for step in view.steps:
                results = [(x.shape, x.dtype) for x in step.outputs]
                inputs = step.arguments(new.__getitem__)
                outputs = self.graph.call(step.op, inputs, step.attrs, *results)
                new.update(zip(step.outputs, outputs, strict=True))
            view.steps = tuple(self.graph.producers[new[step.outputs[0]]] for step in view.steps)
            view.source, view.symbol = base.symbol, new[view.symbol]
        return view

    def _undo(self, step: Node, new: Symbol) -> Symbol:
        """The input of a step that takes a view, after that view has become `new`."""
        graph, (old,) = self.graph, step.operands()
        if step.op == "reshape":
            return graph.reshape(new, old.shape)
        if step.op == "permute_dims":
            return graph.permute(new, [*map(step.attrs["axes"].index, range(len(old.shape)))])
        if step.op == "narrow":
            axis, start, length = (step.attrs[name] for name in ("axis", "start", "length"))
            after = self._pieces(old, axis, start + length, old.shape[axis])
            return graph.concat([*self._pieces(old, axis, 0, start), new, *after], axis)
        return graph.apply(step.op, new)

    def _pieces(self, x: Symbol, axis: int, start: int, stop: int) -> list[Symbol]:
        """A slice. It looks through `concat`, so that a loop that fills rows leaves only one."""
        node = self.graph.producers.get(x)
        joined = node and node.op == "concat" and node.attrs["axis"] == axis
        pieces = []
        for piece in node.operands() if node and joined else [x]:
            size = piece.shape[axis]
            if (length := min(stop, size) - max(start, 0)) > 0:
                pieces.append(self.graph.narrow(piece, axis, max(start, 0), length))
            start, stop = start - size, stop - size
        return pieces

    def _overlay(self, base: Base, layout: Layout, new: Symbol) -> Symbol:
        """What a base holds after `new` has been written to any places in its memory."""
        graph, old = self.graph, base.symbol
        if old.dtype != new.dtype:
            raise graph.refusal(f"writing {new.dtype} over {old.dtype}")
        places = torch.full([max(layout.end(), base.layout.end())], -1, device="cpu")
        order = torch.arange(prod(new.shape), device="cpu")
        places.as_strided(*layout).copy_(order.view(new.shape))
        sources = places.as_strided(*base.layout)
        if not (sources >= 0).any():
            return old
        index = graph.input("sources", to_array(sources.clamp(min=0)))
        taken = graph.call("take", [new, index], {}, (old.shape, old.dtype))[0]
        return graph.apply("where", graph.input("written", to_array(sources >= 0)), taken, old)

    def _need_plain(self, tensor: Any) -> None:
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise self.graph.refusal("this use of torch.func", "use torch.autograd.grad")
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
            kind = "nested" if tensor.is_nested else "meta" if tensor.is_meta else tensor.layout
            raise self.graph.refusal(f"a {dtype_name(kind)} tensor")
        if dtype_name(tensor.dtype) not in DTYPES:
            raise self.graph.refusal(
                f"a tensor of {dtype_name(tensor.dtype)}", "xref lacks that dtype"
            )

    def _need_unchanged(self, tensor: Any) -> None:
        if not torch.equal(_sample(tensor), self._storage(tensor).sample):
            raise self.graph.refusal("a write to a tensor by code outside PyTorch's operators")


def _set_arguments(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _bytes(tensor: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _sample(tensor: Any) -> Any:
    memory = _bytes(tensor)
    return memory[:: memory.numel() // _SAMPLED_BYTES | 1]  # an odd step meets each byte of a word
