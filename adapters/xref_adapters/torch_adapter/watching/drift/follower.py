"""Takes each operator that the program runs through the other runs too."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch

from xref.base.calls import Site
from xref.base.drift import Doubt, DriftListener, Versions
from xref.errors import XrefError
from xref_adapters.common.tracing import map_leaves
from xref_adapters.torch_adapter.precision import reduced_precision_of
from xref_adapters.torch_adapter.tracing.dispatch import bound, is_random
from xref_adapters.torch_adapter.tracing.tensors import is_plain, tensors_in, to_array, wait_for
from xref_adapters.torch_adapter.watching import schemas
from xref_adapters.torch_adapter.watching.drift.shadows import Shadows, is_rounded
from xref_adapters.torch_adapter.watching.drift.steps import Operand, Step, jumps
from xref_adapters.torch_adapter.watching.interception import reason_of

_T = TypeVar("_T")
RANDOM = Doubt("the two runs drew other random numbers")
_CHOICE = Doubt("a choice, such as a top-k, is so near a tie that it may differ", True)
_LOST = Doubt("the float64 run could not follow every operator")
_FOREIGN = "a kernel outside PyTorch's operators"


class _Thread(threading.local):
    def __init__(self) -> None:
        self.modules: list[str] = []  # those under way, if their operators are followed
        self.is_paused = False
        # Why another run of the same model might differ, each with the depth at which it arose.
        self.doubts: dict[Doubt, int] = {}
        self.notes_doubts = False
        # While a compiled graph is rehearsed: its inputs' memory, and a copy once that is written.
        self.originals: dict[Any, Any] | None = None


class Follower:
    """Indices, flags and random numbers are the real run's in every run."""

    def __init__(
        self,
        listener: DriftListener,
        aside: ThreadPoolExecutor,
        reference_of: Callable[[Any], Callable[..., Any] | None] = lambda operator: None,
    ) -> None:
        self.listener, self.shadows, self.here = listener, Shadows(), _Thread()
        self._aside, self._reference_of = aside, reference_of
        self.tells_losses = True

    @property
    def is_following(self) -> bool:
        return bool(self.here.modules) and not self.here.is_paused

    def aside(self, work: Callable[[], _T], tensors: Sequence[Any]) -> _T:
        """In a thread that has none of the program's modes, and none of its streams."""
        wait_for(tensors)

        def plainly() -> _T:
            with torch.no_grad(), torch._C.DisableTorchFunction():
                return work()

        return self._aside.submit(plainly).result()

    def handle(
        self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[[], Any]
    ) -> Any:
        if not schemas.computes(operator) or self.here.is_paused:
            return run()
        arguments = bound(operator, args, kwargs)
        written = tensors_in([arguments[x] for x in schemas.changed_names(operator, arguments)])
        if not self.is_following:
            for tensor in written:
                self.shadows.forget(tensor)
            return run()
        if self.here.originals is not None:
            _prepare_rehearsal(operator, arguments, written, self.here.originals)
        tensors, site = tensors_in(arguments), Site(operator._schema.name, self.here.modules[-1])
        if any(x.is_meta for x in tensors):
            return run()
        if not all(map(is_plain, tensors)):
            self.lose(site, "it takes a tensor that is not dense, or of a dtype that xref lacks")
            return run()
        self.drop_stale(tensors)
        operands = self.aside(partial(self._operands, arguments, written), tensors)
        result = run()
        outputs = schemas.produced(operator, arguments, result)
        # A composite view, such as `to`, may have made no copy.
        if written or not any(torch._C._is_alias_of(x, y) for x in _some(outputs) for y in tensors):
            self._follow(site, operator, arguments, operands, result, outputs)
        return result

    def _operands(self, arguments: Mapping[str, Any], written: Sequence[Any]) -> dict[str, Any]:
        def operand(x: Any) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            runs, is_written = self.shadows.read(x), any(x is other for other in written)
            if x not in self.shadows and any(torch._C._is_alias_of(x, y) for y in written):
                runs = [runs[0].clone()] * len(runs)
            return Operand(runs, x.dtype, is_rounded(x), is_written)

        return {name: map_leaves(operand, value) for name, value in arguments.items()}

    def _follow(
        self,
        site: Site,
        operator: Any,
        arguments: Mapping[str, Any],
        operands: Mapping[str, Any],
        result: Any,
        outputs: Sequence[Any],
    ) -> None:
        floats, tensors = [*filter(is_rounded, outputs)], tensors_in(arguments)
        unread = schemas.unread_names(operator)
        read = tensors_in([x for name, x in arguments.items() if name not in unread])
        chooses = self.here.notes_doubts and any(map(is_rounded, read))
        is_jump = jumps(operator, arguments)
        chooses &= is_jump or len(floats) < len(_some(outputs))
        precision = reduced_precision_of(operator.name(), tensors)

        def restart() -> None:
            for tensor in floats:
                self.shadows.restart(tensor)

        def follow() -> bool:
            step = Step(
                operator, operands, result, outputs, self.shadows, self._reference_of(operator)
            )
            may_differ = chooses and step.may_choose_otherwise()
            if is_jump:
                restart()
            elif floats:
                noise = partial(self.listener.noise, precision=precision)
                by_output = zip(*step.runs(floats[0].dtype, noise), strict=True)
                for tensor, runs in zip(outputs, by_output, strict=True):
                    if is_rounded(tensor) and runs[0] is None:
                        self.shadows.restart(tensor)
                    elif is_rounded(tensor):
                        self.shadows.write(tensor, [x.reshape(tensor.shape) for x in runs])
            return may_differ

        if is_random(operator, arguments):
            self.doubt(RANDOM)
            if operator._schema.name != "aten::native_dropout":
                if any(x in self.shadows for x in read):
                    self.lose(site, "its result is random")
                return self.aside(restart, floats)
        try:
            if (floats or chooses) and self.aside(follow, _some(outputs)):
                self.doubt(_CHOICE)
        except Exception as error:  # no failure of xref's may end the program
            self.lose(site, reason_of(error))
            self.aside(restart, floats)
        return None

    def drop_stale(self, tensors: Sequence[Any]) -> None:
        shadowed = [x for x in tensors if x in self.shadows]
        if not shadowed:
            return
        for tensor in self.aside(lambda: [*filter(self.shadows.is_stale, shadowed)], shadowed):
            self.shadows.forget(tensor)
            self.lose(Site(_FOREIGN, self.here.modules[-1]), "it wrote to a tensor unseen")

    def lose(self, site: Site, reason: str) -> None:
        if self.tells_losses:
            self.listener.lose(site, reason)
        self.doubt(_LOST)

    def doubt(self, doubt: Doubt) -> None:
        if (here := self.here).notes_doubts:
            here.doubts[doubt] = min(len(here.modules), here.doubts.get(doubt, len(here.modules)))

    def gravest_doubt(self) -> Doubt | None:
        return min(self.here.doubts, key=lambda doubt: doubt.is_in_few_rows, default=None)

    def versions(self, tensor: Any, real: Any = None) -> Versions:
        """`real` is an array to judge in place of the tensor's own elements."""
        real = to_array(tensor) if real is None else real
        exact, *others = self.shadows.read(tensor)
        if not is_rounded(tensor):
            return Versions(real, to_array(exact), ())
        arrays = [real, *map(to_array, [exact, *others])]
        parts = [x[..., None].view(x.real.dtype) if x.dtype.kind == "c" else x for x in arrays]
        return Versions(parts[0], parts[1].astype("float64", copy=False), parts[2:])

    @contextmanager
    def paused(self) -> Iterator[None]:
        was, self.here.is_paused = self.here.is_paused, True
        try:
            yield
        finally:
            self.here.is_paused = was


def _prepare_rehearsal(
    operator: Any, arguments: Mapping[str, Any], written: Sequence[Any], originals: dict[Any, Any]
) -> None:
    """The program must not notice that a graph's steps ran once more."""
    if is_random(operator, arguments):
        raise XrefError(f"the result of {operator._schema.name} in it is random")
    if operator.namespace not in ("aten", "prims"):
        raise XrefError(f"it has the custom operator {operator._schema.name}")
    for storage in (x.untyped_storage() for x in written if is_plain(x)):
        if storage in originals and originals[storage] is None:
            originals[storage] = storage.clone()


def _some(outputs: Sequence[Any]) -> list[Any]:
    return [x for x in outputs if x is not None and is_plain(x)]
