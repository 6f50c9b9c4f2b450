"""Hands each call that computes to a listener, with copies of what it read and what it gave."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import torch

from xref.base.calls import Listener, RecordedCall, Site
from xref.base.drift import DriftListener
from xref.errors import XrefError
from xref_adapters.common.tracing import map_leaves
from xref_adapters.torch_adapter.precision import reduced_precision_of
from xref_adapters.torch_adapter.tracing.dispatch import EMPTY, bound
from xref_adapters.torch_adapter.tracing.tensors import is_plain, tensors_in, to_array
from xref_adapters.torch_adapter.watching import schemas
from xref_adapters.torch_adapter.watching.compiled.judging import GraphWatcher
from xref_adapters.torch_adapter.watching.compiled.wrapping import wrapping_graphs
from xref_adapters.torch_adapter.watching.copies import Copy, changed_inputs, copies_of
from xref_adapters.torch_adapter.watching.draws import distribution_of, mask_of
from xref_adapters.torch_adapter.watching.drift.tracking import tracking
from xref_adapters.torch_adapter.watching.interception import intercepting, reason_of
from xref_adapters.torch_adapter.watching.recording import (
    recorded,
    recorded_as,
    recorded_forward,
)
from xref_adapters.torch_adapter.watching.sites import Place, Places

_FOREIGN = "a kernel outside PyTorch's operators"
_UNSEEN = "it filled torch.empty unseen, as Triton does; make it a custom operator with a reference"
_UNMAPPED = "it is a custom operator, and has been given no reference"
_OWN_NAMESPACES = ("aten", "prims")


@contextmanager
def watching(
    listener: Listener,
    references: Mapping[Any, Callable[..., Any]],
    drift: DriftListener | None = None,
) -> Iterator[str]:
    """Gives PyTorch's version. `references` are by operator, or by its name."""
    named = {_name_of(operator): function for operator, function in references.items()}
    # Decompositions import it, and would wait for ever if the program were importing it too.
    import_module("torch._dynamo")
    # A thread of its own has none of the program's modes, autocast or flushing of subnormals.
    with ThreadPoolExecutor(1, "xref") as aside:
        aside.submit(int).result()
        watcher = _Watcher(listener, named, aside)
        graphs = GraphWatcher(listener, watcher._places, aside, watcher._reference)
        with (
            tracking(drift, aside, watcher._reference, watcher.handle, graphs.handle) as handlers,
            intercepting(handlers[0]),
            wrapping_graphs(handlers[1]),
        ):
            yield str(torch.__version__)


def _name_of(operator: Any) -> str:
    if isinstance(operator, str):
        plain = operator.removeprefix("torch.ops.")
        return plain if "::" in plain else plain.replace(".", "::", 1)
    for place in ("_schema.name", "_qualified_op_name", "_qualname"):
        try:
            return str(attrgetter(place)(operator))
        except AttributeError:
            continue
    raise XrefError(f"a reference goes with an operator of torch.ops, not with {operator!r:.60}")


class _Watcher:
    def __init__(
        self,
        listener: Listener,
        references: Mapping[str, Callable[..., Any]],
        aside: ThreadPoolExecutor,
    ) -> None:
        self._listener, self._references, self._aside = listener, references, aside
        self._places = Places()
        self._unwritten: WeakKeyDictionary[Any, tuple[Place, bool]] = WeakKeyDictionary()
        self._non_finite: set[tuple[int, str]] = set()

    def handle(
        self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        self._places.note_node()
        if not schemas.computes(operator):
            result = run()
            if operator.overloadpacket in EMPTY and is_plain(result) and result.numel():
                # torch 2.1 makes a new object each time, and crashes on a weak reference to one.
                storage = result.untyped_storage()
                if storage is result.untyped_storage():
                    self._unwritten[storage] = self._places.here()
            return result
        arguments = bound(operator, args, kwargs)
        tensors = tensors_in(arguments)
        devices = {x.device.type for x in tensors}
        if "meta" in devices or getattr(arguments.get("device"), "type", "") == "meta":
            return run()
        place, is_backward = self._places.here()
        site = place.site_of(operator._schema.name, is_backward)
        if reason := self._objection(operator, tensors, devices):
            result = run()
            self._count(site, reason)
            return result
        self._note_foreign_writes(operator, arguments)
        signature = place.identity, schemas.signature_of(operator, arguments)
        is_due = self._listener.is_due(site, signature)
        before = copies_of(operator, arguments) if is_due else None
        try:
            result = run()
        except BaseException as error:
            if is_due:
                self._listener.leave(site, signature, f"it raised {type(error).__name__}")
            raise
        outputs = schemas.produced(operator, arguments, result)
        if not all(map(is_plain, tensors_in(outputs))):
            if is_due:
                self._listener.leave(site, signature, "it gives no dense tensor of a known dtype")
            return result
        is_new = self._is_first_non_finite(hash((site, signature)), outputs)
        if before is None and is_new and not schemas.changed_names(operator, arguments):
            before = copies_of(operator, arguments)
            self._listener.make_due(site, signature)
        if before is not None:
            self._judge(site, signature, operator, arguments, before, result, outputs)
        return result

    def _objection(self, operator: Any, tensors: Sequence[Any], devices: set[str]) -> str:
        if operator.namespace not in _OWN_NAMESPACES and not self._reference(operator):
            for tensor in filter(is_plain, tensors) if self._unwritten else ():
                self._unwritten.pop(tensor.untyped_storage(), None)
            return _UNMAPPED
        if not all(map(is_plain, tensors)):
            return "it takes a tensor that is not dense, or of a dtype that xref lacks"
        if "cuda" in devices and torch.cuda.is_current_stream_capturing():
            return "it was only captured into a CUDA graph"
        return ""

    def _reference(self, operator: Any) -> Callable[..., Any] | None:
        return self._references.get(operator.name()) or self._references.get(operator._schema.name)

    def _count(self, site: Site, reason: str) -> None:
        if self._listener.is_due(site, reason):
            self._listener.leave(site, reason, reason)

    def _note_foreign_writes(self, operator: Any, arguments: Mapping[str, Any]) -> None:
        if not self._unwritten:
            return
        written, unread = schemas.written_names(operator), schemas.unread_names(operator)
        for name, value in arguments.items():
            for tensor in tensors_in([value]) if name in written or name not in unread else ():
                made = self._unwritten.pop(tensor.untyped_storage(), None)
                if made and name not in written:
                    self._count(made[0].site_of(_FOREIGN, made[1]), _UNSEEN)

    def _is_first_non_finite(self, key: int, outputs: Sequence[Any]) -> bool:
        """Sampling must not pass over the step at which a NaN or an infinity first shows."""
        floats = (x for x in tensors_in(outputs) if x.is_floating_point() and x.element_size() > 1)
        ends = (float(end) for x in floats if x.numel() for end in x.detach().aminmax())
        new = {(key, str(end)) for end in ends if not math.isfinite(end)} - self._non_finite
        self._non_finite |= new
        return bool(new)

    def _judge(
        self,
        site: Site,
        signature: Hashable,
        operator: Any,
        arguments: Mapping[str, Any],
        before: Mapping[str, Any],
        result: Any,
        outputs: Sequence[Any],
    ) -> None:
        copies = {id(x): Copy(to_array(x)) for x in tensors_in(outputs)}
        after = [None if x is None else copies[id(x)] for x in outputs]
        returned = map_leaves(lambda x: copies.get(id(x), x), result)
        changed = changed_inputs(operator, arguments, before)
        precision = reduced_precision_of(operator.name(), tensors_in(arguments))

        def forward() -> RecordedCall | None:
            found = recorded_forward(operator, before)
            return found and RecordedCall(*found, precision)

        def judge() -> None:
            if drawn := distribution_of(operator, before, after):
                return self._listener.judge_draws(site, signature, drawn)
            try:
                if reference := self._reference(operator):
                    recording, arrays = recorded_as(reference, operator, before, after)
                else:
                    recording, arrays = recorded(operator, before, returned, after)
            except Exception as error:  # no failure of xref's may end the program
                return self._listener.leave(site, signature, reason_of(error))
            call = RecordedCall(
                recording, arrays, precision, changed, forward, mask_of(operator, before, after)
            )
            return self._listener.judge_call(site, signature, call)

        self._aside.submit(judge).result()
