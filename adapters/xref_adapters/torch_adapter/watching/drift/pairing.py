"""A model's drift from a reference: its modules' tensors, against those of the same names."""

import copy
import hashlib
import pickle
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
import torch

from xref.base.arrays import Array
from xref.base.drift import Boundary, Doubt, DriftListener
from xref.errors import XrefError
from xref_adapters.common.tracing import name_of
from xref_adapters.torch_adapter.tracing.running import modules_of, refill
from xref_adapters.torch_adapter.tracing.tensors import is_plain, to_array, to_tensor
from xref_adapters.torch_adapter.watching.drift.boundaries import Path, tensors_by_path, visiting
from xref_adapters.torch_adapter.watching.drift.follower import RANDOM, Follower
from xref_adapters.torch_adapter.watching.drift.shadows import Shadows, copy_into, is_rounded
from xref_adapters.torch_adapter.watching.interception import intercepting, unwatched
from xref_adapters.torch_adapter.watching.sites import names_in

_RESULT = "result"


def compare(
    listener: DriftListener,
    model: Callable[..., Any],
    reference: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> None:
    """The model runs once, as it is. Its tensors wait in a file while the reference is followed."""
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(1, "xref") as aside:
        aside.submit(int).result()
        kept, counted = _Keeping(model, file), _Pass(reference)
        kept.run(args, kwargs)
        counted.run(args, kwargs, like=kept.module)
        listener.is_due(id(model))
        # Where a module is called more often in one of them, its calls cannot be paired.
        paired = {name for name, count in kept.calls.items() if counted.calls[name] == count}
        for is_own in (False, True) if paired else (False,):
            follower = Follower(listener, aside)
            _Comparing(reference, kept, paired, follower, is_own).run(args, kwargs, kept.module)


class _Pass:
    """One call of a model. Its arguments, its state and the generators stay as they were."""

    def __init__(self, function: Callable[..., Any]) -> None:
        owner = getattr(function, "__self__", function)
        self.function = function
        self.module = owner if isinstance(owner, torch.nn.Module) else torch.nn.Module()
        self.names = names_in(self.module)
        self.name = self.names[owner] if owner is self.module else name_of(function)
        self.names = {x: name for x, name in self.names.items() if name != self.name}
        self.calls: Counter[str] = Counter()
        self.shadows: Shadows | None = None
        self._open: list[tuple[str, int]] = []

    def run(self, args: Sequence[Any], kwargs: Mapping[str, Any], like: Any = None) -> None:
        """A reference runs uncompiled, in the dtypes of the model that it is `like`."""
        with ExitStack() as stack:
            stack.enter_context(_kept_as_they_are(modules_of(self.function, args, kwargs)))
            device = None if like is None else self._made_like(like)
            with _CopyingTensors(device):
                try:
                    args, kwargs = copy.deepcopy((args, kwargs))
                except Exception as error:
                    raise XrefError(f"each run needs a copy of the inputs: {error}") from None
            if like is not None and "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            if like is not None:  # the runs would take a weight that autocast has kept as given
                stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
                torch.set_autocast_cache_enabled(False)
            stack.enter_context(self.watching())
            stack.enter_context(visiting(self))
            result = self.function(*args, **kwargs)
            found = {(_RESULT, *at): x for at, x in tensors_by_path(result).items()}
            if not found:
                raise XrefError(f"{self.name} returns no tensor")
            # What a model writes into its arguments and its buffers is a result too.
            buffers = {_plain(name): x for name, x in self.module.named_buffers()}
            others = tensors_by_path({"in": (args, kwargs, result), **buffers}, in_objects=True)
            known = {id(x) for x in found.values()}
            found |= {at: x for at, x in others.items() if id(x) not in known}
            with unwatched():
                self.meet(None, "", found)

    def _made_like(self, model: Any) -> Any:
        """Gives the device to move the inputs to, if it is not the model's."""
        theirs = {_plain(name): x for name, x in _weights(model)}
        for name, tensor in _weights(self.module):
            dtype = theirs.get(_plain(name), tensor).dtype
            are_floats = (x.is_floating_point and x.itemsize > 1 for x in (dtype, tensor.dtype))
            if dtype != tensor.dtype and all(are_floats) and is_plain(tensor):
                self._cast(name, tensor, dtype)
        ours, theirs_too = ([x.device for _, x in _weights(m)] for m in (self.module, model))
        return ours[0] if ours and theirs_too and ours[0] != theirs_too[0] else None

    def _cast(self, name: str, tensor: Any, dtype: Any) -> None:
        path, _, last = name.rpartition(".")
        owner, cast = self.module.get_submodule(path), tensor.detach().to(dtype)
        if last in owner._parameters:
            owner._parameters[last] = torch.nn.Parameter(cast, tensor.requires_grad)
        else:
            owner._buffers[last] = cast
        if self.shadows:
            self.shadows.add_cast(cast, tensor.detach())

    @contextmanager
    def watching(self) -> Iterator[None]:
        yield

    def enter(self, module: Any, arguments: Any) -> None:
        if name := self.names.get(module):
            self.calls[name] += 1
            self.meet((name, self.calls[name]), name, tensors_by_path(arguments))
            self._open.append((name, self.calls[name]))

    def leave(self, module: Any, result: Any) -> None:
        if module in self.names:
            self.meet(self._open[-1], "", tensors_by_path(result))
            self._open.pop()

    def meet(self, call: tuple[str, int] | None, before: str, tensors: Mapping[Path, Any]) -> None:
        """The inputs of a module's call, or else its outputs. The model's own call is None."""


class _Keeping(_Pass):
    def __init__(self, function: Callable[..., Any], file: IO[bytes]) -> None:
        super().__init__(function)
        self._file = file
        self._places: dict[Hashable, int] = {}

    def meet(self, call: tuple[str, int] | None, before: str, tensors: Mapping[Path, Any]) -> None:
        self._places[call, before] = self._file.tell()
        arrays = [(tuple(map(str, at)), to_array(x)) for at, x in tensors.items()]
        pickle.dump((dict(arrays), _generators()), self._file, pickle.HIGHEST_PROTOCOL)

    def read(self, call: tuple[str, int] | None, before: str) -> tuple[dict[Path, Array], bytes]:
        self._file.seek(self._places[call, before])
        found: tuple[dict[Path, Array], bytes] = pickle.load(self._file)
        return found


class _Comparing(_Pass):
    def __init__(
        self,
        function: Callable[..., Any],
        kept: _Keeping,
        paired: set[str],
        follower: Follower,
        is_own: bool,
    ) -> None:
        super().__init__(function)
        self._kept, self._paired, self._follower, self._is_own = kept, paired, follower, is_own
        self.shadows, self._order = follower.shadows, 0
        follower.here.notes_doubts, follower.tells_losses = True, not is_own
        follower.here.modules.append(kept.name)

    def watching(self) -> Any:
        return intercepting(self._follower.handle)

    def enter(self, module: Any, arguments: Any) -> None:
        super().enter(module, arguments)
        if module in self.names:
            self._follower.here.modules.append(self.names[module])

    def leave(self, module: Any, result: Any) -> None:
        super().leave(module, result)
        if module in self.names:
            self._follower.here.modules.pop()

    def meet(self, call: tuple[str, int] | None, before: str, tensors: Mapping[Path, Any]) -> None:
        follower, here = self._follower, self._follower.here
        self._order += 1
        if not here.modules or (call and call[0] not in self._paired):
            return  # it is another thread's, or the model has no such call
        arrays, generators = self._kept.read(call, before)
        ours: dict[Path, Any] = {tuple(map(str, at)): x for at, x in tensors.items()}
        pairs = [(x, arrays[at]) for at, x in ours.items() if _are_alike(x, arrays.get(at))]
        if call is None:
            pairs = [*_results(ours, arrays), *(x for x in pairs if x[0] in follower.shadows)]
        follower.drop_stale([x for x, _ in pairs])
        if _generators() == generators:
            here.doubts.pop(RANDOM, None)
        doubt, boundary = follower.gravest_doubt(), Boundary(here.modules[-1], before)
        # After another choice, the rows that a module is given need not even be the same ones.
        if doubt and (before or (self._paired and not self._is_own)):
            doubt = Doubt(doubt.reason)

        def compare() -> None:
            versions = [follower.versions(*pair) for pair in pairs]
            follower.listener.compare(boundary, self._order, versions, doubt, self._is_own)
            for tensor, array in pairs if self._is_own and call else ():
                self._go_on_from(tensor, array)

        follower.aside(compare, [x for x, _ in pairs])
        if self._is_own and not before and len(pairs) == len(ours):
            here.doubts = {
                x: depth for x, depth in here.doubts.items() if depth < len(here.modules)
            }

    def _go_on_from(self, tensor: Any, array: Array) -> None:
        """Only what this run computed is replaced, and so no weight."""
        shadows = self._follower.shadows
        is_choice = not (is_rounded(tensor) or isinstance(tensor, torch.nn.Parameter))
        if tensor in shadows or (is_choice and not np.array_equal(to_array(tensor), array)):
            values = to_tensor(array, "cpu")
            with torch.inference_mode(tensor.is_inference()):
                copy_into(tensor.data, values)
            if not is_choice:
                shadows.write(tensor, [values] * len(shadows.read(tensor)))


def _are_alike(tensor: Any, array: Array | None) -> bool:
    """Two sound modules may take a mask in different forms."""
    if array is None or array.shape != tensor.shape:
        return False
    kind = to_array(tensor.new_empty(0)).dtype.kind if not is_rounded(tensor) else ""
    is_float = array.dtype.kind not in "biuc"
    return array.dtype.kind == kind or (
        not kind and (array.dtype.kind == "c" if tensor.is_complex() else is_float)
    )


def _results(ours: Mapping[Path, Any], theirs: Mapping[Path, Array]) -> list[tuple[Any, Array]]:
    """By their names if the model has them all, and otherwise in order."""
    wanted, given = ({at: x for at, x in y.items() if at[0] == _RESULT} for y in (ours, theirs))
    if wanted.keys() <= given.keys():
        return [(x, given[at]) for at, x in wanted.items()]
    if len(wanted) != len(given):
        raise XrefError(f"the model returns {len(given)} tensors, and its reference {len(wanted)}")
    return [*zip(wanted.values(), given.values(), strict=True)]


def _plain(name: str) -> str:
    return name.replace("_orig_mod.", "")


def _weights(model: Any) -> list[tuple[str, Any]]:
    """A tied one comes under each of its names."""
    every = {"remove_duplicate": False}
    return [*model.named_parameters(**every), *model.named_buffers(**every)]


def _generators() -> bytes:
    states = [torch.get_rng_state()]
    states += torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return hashlib.sha256(b"".join(x.numpy().tobytes() for x in states)).digest()


class _CopyingTensors(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """PyTorch's own deep copy refuses a tensor that has a history."""

    def __init__(self, device: Any) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not torch.Tensor.__deepcopy__:
            return function(*args, **kwargs or {})
        tensor, memo = args
        made = function(alias := tensor.detach(), memo).to(self._device or tensor.device)
        del memo[id(alias)]
        # The model may write to it, which autograd forbids for a leaf.
        return made.requires_grad_().clone() if tensor.requires_grad else made


@contextmanager
def _kept_as_they_are(models: Sequence[Any]) -> Iterator[None]:
    modules = torch.nn.ModuleList(models)
    with ExitStack() as stack:
        devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        # An embedding with a largest norm rewrites its weight.
        weights = [x.weight for x in modules.modules() if getattr(x, "max_norm", None)]
        for tensor in filter(is_plain, [*modules.buffers(), *weights]):
            stack.callback((storage := tensor.untyped_storage()).copy_, storage.clone())
        for module in modules.modules():
            for table in (vars(module), module._parameters, module._buffers):
                stack.callback(refill, table, {**table})
        yield
