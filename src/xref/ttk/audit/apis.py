"""The aclnn and e2e levels: a function's parameters, and the kernel's entry that they spell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base.arrays import numpy_dtype
from xref.engine.golden.calling import Parameters
from xref.errors import Unmapped, XrefError
from xref.ops import catalogue
from xref.ops.qualified import FrameworkFunction
from xref.spec.operator import Attrs
from xref.spec.signature import REQUIRED
from xref.ttk.audit.definitions import ApiParameter
from xref.ttk.context import SOC_VERSION, each_tensor
from xref.ttk.dtypes import spelled
from xref.ttk.kernel import Kernel, Link, View
from xref.ttk.links import flat, need, pinned
from xref.ttk.table import apis, lookup
from xref.ttk.table.shared import rank

_OUTPUT = re.compile(r"out|output|\w*(Out|_out)(Optional|_optional)?|grad(Input|Weight|Bias)")
_REDUCTIONS = ("none", "mean", "sum")  # by aclnn's codes
# Arguments that xref's operators lack, at the value that makes no difference.
_NEUTRAL: Mapping[str, Any] = {
    "alpha": 1,
    "cubemathtype": 0,
    "transposed": False,
    "outputpadding": 0,
}
_CONVOLUTIONS = ("conv2d", "conv1d", "conv3d")
# Functions whose names do not spell their operators. Their parameters' names do.
_OPERATORS: Mapping[str, Sequence[str]] = {
    "batchmatmul": ["bmm"],
    "convolution": _CONVOLUTIONS,
    "einsum": ["einsum"],
    "maxdim": ["max_with_indices"],
    "npuconv2d": ["conv2d"],
    "npuconv3d": ["conv3d"],
}


def key_of(name: str) -> str:
    """Equal for a parameter's spellings at the three levels."""
    return name.lower().replace("_", "").removesuffix("optional")


def bare_name(api: str) -> str:
    key = key_of(api.removesuffix(".default").rpartition(".")[2])
    return key.removeprefix("aclnn").removeprefix("inplace").removesuffix("weightnz")


@dataclass(frozen=True)
class Api:
    name: str
    declared: Sequence[ApiParameter] | None  # by its header
    own: Parameters  # the golden's

    @property
    def is_aclnn(self) -> bool:
        return self.name.startswith("aclnn")

    def parameters(self, attributes: Sequence[str]) -> Sequence[ApiParameter]:
        """Without a header, a parameter is a tensor unless it is named as one of the attributes."""
        if self.declared is not None:
            return self.declared
        keys = {*map(key_of, attributes), *_NEUTRAL}

        def kind(name: str) -> Any:
            if key_of(name) in keys:
                return "value"
            is_output = _OUTPUT.fullmatch(name) or (name == "y" == names[-1] and ends_in_output)
            return "output" if is_output and name != names[0] else "input"

        takes_more = any(parameter.kind == "var_positional" for parameter in self.own or ())
        ends_in_output = self.is_aclnn and not takes_more
        names = [parameter.name for parameter in self.own or () if not parameter.is_variadic]
        return [ApiParameter(name, kind(name)) for name in names]

    def arranged(
        self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], attrs: Attrs
    ) -> tuple[list[Any], dict[str, Any]]:
        """The golden's arguments and keywords. `outputs` are `Described`."""
        values = {key_of(key): value for key, value in attrs.items()}
        parameters = self.parameters(list(attrs))
        buffers = each_tensor(outputs, lambda t: np.zeros(t.shape, numpy_dtype(t.dtype)))
        queues = {"input": [*inputs], "output": [*buffers] if self.is_aclnn else []}
        arguments: list[Any] = []
        keywords: dict[str, Any] = {}
        tensors, is_by_position = [], True
        for parameter in parameters:
            if parameter.is_tensor:
                queue = queues[parameter.kind]
                is_given, value = bool(queue), queue.pop(0) if queue else None
                value = list(value) if isinstance(value, tuple) else value
                tensors.append(value)
            else:
                value = values.pop(key_of(parameter.name), None)
                if value is None and self.is_aclnn:
                    value = _NEUTRAL.get(key_of(parameter.name))
                is_given, value = value is not None, self._as_passed(parameter, value, inputs)
            takes_it = self.declared is not None or self._is_positional(parameter.name)
            is_by_position &= takes_it and (is_given or self.declared is not None)
            if is_by_position:
                arguments.append(value)
            elif is_given:
                keywords[parameter.name] = value
        if self.declared is None and is_by_position:  # what *args takes
            arguments += queues["input"] + queues["output"] * (not parameters)
        context = {
            "testcase_name": name,
            "short_soc_version": SOC_VERSION,
            "golden_mode": "Enable",
            "tensor_dtypes": each_tensor(tensors, lambda array: spelled(array.dtype.name)),
            "tensor_formats": each_tensor(tensors, lambda array: "ND"),
        }
        extra = {key: value for key, value in attrs.items() if key_of(key) in values}
        return arguments, {**context, **extra, **keywords}

    def _is_positional(self, name: str) -> bool:
        return any(p.name == name and p.is_positional for p in self.own or ())

    def _as_passed(self, parameter: ApiParameter, value: Any, inputs: Sequence[Any]) -> Any:
        if value is None:
            return None
        if parameter.kind == "scalar":  # TTK holds it in a tensor
            return np.array(flat(value)[0])
        if self.is_aclnn and parameter.name == "reduction" and value in _REDUCTIONS:
            return _REDUCTIONS.index(value)
        if parameter.kind == "array" and isinstance(value, int):
            return [value] * max(np.ndim(inputs[0]) - 2, 1)
        return value

    def read(self, kernel: Kernel, attrs: Attrs) -> dict[str, Any]:
        """A row's attributes under the entry's names. Raises `Unmapped` for one that it lacks."""
        names = {key_of(name): name for name in kernel.defaults}
        read = {}
        for spelling, value in attrs.items():
            if (key := key_of(spelling)) in names:
                is_code = key == "reduction" and isinstance(value, int) and 0 <= value <= 2
                read[names[key]] = _REDUCTIONS[value] if is_code else value
            else:
                is_neutral = key in _NEUTRAL and set(flat(value)) <= {_NEUTRAL[key]}
                need(is_neutral, f"{spelling}={value!r:.40} is outside xref's catalogue")
        return read

    def entries(self, op: str | None = None) -> list[Kernel]:
        """As `op`, as PyTorch's function of its name, or as CANN's kernel. Raises `Unmapped`."""
        if op:
            return [self._entry(catalogue.function(op))]
        try:
            return [self._entry(function) for function in self._functions()]
        except Unmapped:
            for spelling in self._kernel_names() if self.is_aclnn else ():
                with suppress(Unmapped):
                    return [self._fitting(kernel) for kernel in lookup(spelling)]
            raise

    def _functions(self) -> list[FrameworkFunction]:
        if names := _OPERATORS.get(bare_name(self.name)):
            return [FrameworkFunction(self.name, catalogue.find(name)) for name in names]
        name = self.name.removesuffix("WeightNz")
        apis.operator_for(name)
        return [catalogue.function(name)]

    def _kernel_names(self) -> Iterator[str]:
        try:
            catalogue.function(self.name)
        except XrefError:
            if catalogue.spelled(bare_name(self.name)):  # it is known not to be what its name says
                return
        if not apis.is_different(self.name):
            name = bare_name(self.name).replace("backward", "grad")
            yield from (name, re.sub(r"v\d$", "", name))

    def _fitting(self, kernel: Kernel) -> Kernel:
        """The kernel's entry, if the function has its inputs and no attribute that it lacks."""
        known = {*map(key_of, kernel.defaults), *_NEUTRAL}
        parameters = self.parameters([n for n in kernel.defaults if n not in kernel.slot_names])
        others = {key_of(p.name) for p in parameters if not p.is_tensor}
        slots = [slot for slot in kernel.slots if key_of(slot.name) not in others]
        count = sum(parameter.kind == "input" for parameter in parameters)
        fits = others <= known and sum(not s.optional for s in slots) <= count <= len(slots)
        need(fits, f"it does not take the arguments of {kernel.name}")
        return replace(kernel, confirmed=False)

    def _entry(self, function: FrameworkFunction) -> Kernel:
        op = function.op
        attributes = op.signature.attributes

        def own_name(name: str) -> str:
            return function.own_name(apis.snake_case(name))

        names = [p.name for p in self.declared or self.own or ()]
        linked = {name: own_name(name) for name in names if own_name(name) in attributes}
        takes_any = any(p.kind == "var_keyword" for p in self.own or ())
        if takes_any and not self.is_aclnn and "reduction" in attributes:
            linked["reduction"] = "reduction"
        parameters = self.parameters(list(linked))
        inputs = [p.name for p in parameters if p.kind == "input"]
        tensors = op.signature.tensors
        required = {p.name for p in self.own or () if p.required}
        strangers = [p.name for p in parameters if not p.is_tensor and p.name not in linked]
        strangers = [name for name in strangers if key_of(name) not in _NEUTRAL]
        strangers += [n for n in inputs[len(tensors) :] if self.declared or n in required]
        unset = [n for n, a in attributes.items() if a.default is REQUIRED]
        lacks = len(inputs) < sum(not t.optional for t in tensors) or {*unset} - {*linked.values()}
        if strangers or (lacks and self.own is not None):
            raise Unmapped(f"how the arguments of {self.name} map onto {op.name} is not known")
        count = len(inputs) if self.own is not None else len(tensors)
        slots = (tensor.name + "?" * tensor.optional for tensor in tensors[:count])
        defaults = {name: known.default for name, known in attributes.items()}
        defaults |= function.departure.defaults
        links = [_link(function, theirs, ours, defaults[ours]) for theirs, ours in linked.items()]
        built_in = function.departure.defaults.items()
        links.append(pinned(**{k: v for k, v in built_in if k not in linked.values()}))
        kept = [dtype for dtype in op.dtypes if dtype not in function.departure.other_dtypes]
        limits = [rank(int(op.name[4]) + 2)] if op.name in _CONVOLUTIONS else []  # with a batch
        entry = Kernel(self.name, op.name, " ".join(slots), links, limits=limits, confirmed=False)
        return replace(entry, dtypes=[dtype for dtype in entry.dtypes if dtype in kept])


def _link(function: FrameworkFunction, theirs: str, ours: str, default: Any) -> Link:
    is_excluded = function.departure.excludes.get(ours, lambda value: False)

    def read(view: View) -> Attrs:
        value = view[theirs]
        is_open = value in ([], ()) or (value is not None and is_excluded(value))
        need(not is_open, f"what {function.name} does with {theirs}={value!r} is not known")
        return {ours: value}

    def write(view: View) -> list[Attrs]:
        value = view[ours]
        need(ours != "dtype" or not value, "a dtype is passed in the function's own terms")
        is_padding_word = ours == "padding" and isinstance(value, str)
        is_unsaid = value is None and ours == "axis"
        return [] if is_padding_word or is_unsaid else [{theirs: value}]

    return Link({theirs: default}, [ours], read, write)
