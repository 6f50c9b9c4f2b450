"""One operator in the other runs. All of them compute in float64, on the host."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from xref.base.drift import Noise
from xref.errors import XrefError
from xref_adapters.common.tracing import map_leaves
from xref_adapters.torch_adapter.tracing.aten.nn import FUSED_ATTENTIONS
from xref_adapters.torch_adapter.tracing.decompositions import decomposition_of
from xref_adapters.torch_adapter.tracing.dispatch import call_of
from xref_adapters.torch_adapter.tracing.tensors import dtype_name, tensors_in
from xref_adapters.torch_adapter.watching import schemas
from xref_adapters.torch_adapter.watching.definitions import DEFINITIONS
from xref_adapters.torch_adapter.watching.drift.shadows import (
    Shadows,
    is_rounded,
    part_of,
    rounded,
    wide,
)

# They round once at most: by IEEE 754, or since they only pass on a number that they were given.
_BASIC: tuple[str, ...]
_BASIC = ("add", "sub", "rsub", "mul", "div", "sqrt", "copy", "_to_copy", "full", "full_like")
_BASIC += ("fill", "masked_fill", "scalar_tensor", "clamp", "constant_pad_nd")
# The operand that holds the terms of each sum along its last axis.
_PRODUCTS = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "vdot", "matmul", "_grouped_mm"], "self"),
    **dict.fromkeys(["baddbmm", "addbmm"], "batch1"),
    **dict.fromkeys(["addmm", "_addmm_activation"], "mat1"),
    "addmv": "mat",
    "linear": "input",
}
_TOTALS = ("sum", "nansum", "mean", "cumsum")
_ORDERING = ("topk", "sort", "argsort", "argmax", "argmin", "max", "min")
_JUMPING = ("round", "floor", "ceil", "trunc", "sign", "heaviside", "floor_divide")
_REACH = 4  # times a run's error: as far as another sound run may be
_NUDGE = 1e-12  # it breaks a tie


def jumps(operator: Any, arguments: Mapping[str, Any]) -> bool:
    """Whether its floating results are choices too."""
    name = operator._schema.name.partition("::")[2].rstrip("_")
    return name in _JUMPING or "fake_quant" in name or bool(arguments.get("rounding_mode"))


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor argument, as each run had it before the call."""

    runs: Sequence[Any]
    dtype: Any
    is_rounded: bool
    is_written: bool


@dataclass
class Step:
    operator: Any
    arguments: Mapping[str, Any]  # with operands for tensors
    result: Any  # the real one
    outputs: Sequence[Any]  # the same, flat, with what it wrote
    shadows: Shadows
    reference: Callable[..., Any] | None = None  # of a custom operator

    def __post_init__(self) -> None:
        self._name = self.operator._schema.name.partition("::")[2]
        self._floats = [x for x in _operands(self.arguments) if x.is_rounded]
        self._wide: dict[Operand, Any] = {}  # weights, which every run shares
        self._ways = [*self._ways_to_compute()]

    def runs(self, dtype: Any, noise_of: Callable[..., Noise]) -> Iterator[list[Any]]:
        """Each run's outputs. `dtype` is that of the first floating one."""
        yield (exact := self._computed(0))
        name = self._name.rstrip("_")
        is_sum = name in (*_PRODUCTS, *_TOTALS) or "convolution" in name
        is_shared = all(x.runs[0] is x.runs[1] for x in self._floats)
        plain = None if is_sum else exact if is_shared else self._computed(1)
        # In 16 bits a batch norm stores its statistics, so that a whole channel errs alike.
        noise, stores = None, "batch_norm" in name and "back" not in name and dtype.itemsize == 2
        # In float64 no result needs rounding, so there every operator counts as inexact.
        if plain is None or dtype == wide(dtype) or not (name in _BASIC or self._selects(plain)):
            own = min((x.dtype for x in self._floats), key=lambda x: x.itemsize, default=dtype)
            own = dtype if self._floats and is_sum else own
            noise = noise_of(
                dtype_name(part_of(own)), self._terms(), self._stores() if is_sum else None
            )
        for run, random in enumerate(self.shadows.generators(), 1):
            if noise:
                found = self._computed(run, partial(self._shaken, by=noise.operands))
                found = self._with_stored_statistics(found, noise.operands) if stores else found
                found = [x if x is None else self._shaken(x, None, noise.results) for x in found]
            else:
                found = plain if plain and (run == 1 or is_shared) else self._computed(run)
            pairs = zip(found, self.outputs, strict=True)
            yield [x if x is None else rounded(x, real.dtype, random) for x, real in pairs]

    def may_choose_otherwise(self) -> bool:
        """Whether its indices, flags or codes change within the reach of rounding."""
        breaks_ties, is_jump = self._name in _ORDERING, jumps(self.operator, self.arguments)
        if "pool" in self._name or not (
            breaks_ties or any(x.runs[0] is not x.runs[1] for x in self._floats)
        ):
            return False

        def moved(x: Any, operand: Operand, reach: int) -> Any:
            exact = operand.runs[0]
            x = exact + reach * (x - exact).nan_to_num(0, 0, 0)
            return self._shaken(x, None, _NUDGE) if breaks_ties else x

        for run in range(1, len(self._floats[0].runs)):
            for reach in (_REACH, -_REACH):
                found = self._computed(run, partial(moved, reach=reach), every=True)
                for x, real in zip(found, self.outputs, strict=True):
                    is_choice = x is not None and (is_jump or not is_rounded(real))
                    if is_choice and not x.to(real.dtype).double().equal(real.cpu().double()):
                        return True
        return False

    def _with_stored_statistics(self, found: list[Any], by: float) -> list[Any]:
        output, mean, inverse, *_ = *found, None, None
        shape = output.shape[1], *[1] * (output.ndim - 2)
        output = output * self._shaken(output.new_ones(shape), None, by)
        if mean is not None and inverse is not None and mean.numel():  # a running mean is exact
            shift, weight = (
                (self._shaken(mean, None, by) - mean) * inverse,
                self.arguments["weight"],
            )
            output += (shift * (weight.runs[0] if weight else 1)).view(shape)
        return [output, *found[1:]]

    def _selects(self, found: Sequence[Any]) -> bool:
        """A result that needs no rounding is taken for a copy of some of its operands' elements."""
        return all(
            ((x.to(real.dtype) == x) | x.isnan()).all()
            for x, real in zip(found, self.outputs, strict=True)
            if x is not None
        )

    def _shaken(self, x: Any, operand: Operand | None, by: float) -> Any:
        if not (x.is_floating_point() or x.is_complex()):
            return x
        draws = np.asarray(self.shadows.random.random([*x.shape], np.float32))
        factor = torch.from_numpy(draws).double().sub_(0.5).mul_(by * 12**0.5).add_(1)
        if operand and not x.is_complex():  # equal elements of a mask must stay equal
            factor.masked_fill_(x <= torch.finfo(operand.dtype).min / 2, 1)
        return x * factor

    def _terms(self) -> int:
        """How many it adds up for one result."""
        given, name = self.arguments, self._name.rstrip("_")
        if not self._floats or torch.Tag.pointwise in self.operator.tags:
            return 0
        shape = self._main().runs[0].shape or (1,)
        if "convolution" in name and "weight" in given:
            weight = given["weight"].runs[0]
            return int(weight.numel() // weight.shape[bool(given.get("transposed"))])
        if name in FUSED_ATTENTIONS:
            return int(max(given["key"].runs[0].shape[-2:]))
        if name in _PRODUCTS or name in DEFINITIONS:
            return int(shape[-1])
        if ("softmax" in name or "cum" in name) and isinstance(given.get("dim"), int):
            return int(shape[given["dim"]])
        # A normalisation's statistics are its smallest results.
        sizes = [x.numel() for x in tensors_in(self.outputs) if x.numel()]
        return int(prod(shape) // min(sizes, default=1))

    def _stores(self) -> int:
        """A transposed convolution adds each place of its window to the output in turn."""
        if not self.arguments.get("transposed"):
            return 0
        return int(prod(self.arguments["weight"].runs[0].shape[2:]))

    def _main(self) -> Operand:
        found = self.arguments.get(_PRODUCTS.get(self._name.rstrip("_"), ""))
        return found if isinstance(found, Operand) else self._floats[0]

    def _computed(
        self, run: int, change: Callable[[Any, Operand], Any] | None = None, every: bool = False
    ) -> list[Any]:
        """The change is made to the main operand, or to each of a kernel with many steps."""
        every |= self._name in DEFINITIONS or self.reference is not None

        def given(x: Any) -> Any:
            if isinstance(x, torch.device):
                return torch.device("cpu")
            if isinstance(x, torch.dtype):
                return wide(x) if x.is_floating_point or x.is_complex else x
            if not isinstance(x, Operand):
                return x
            if not x.is_rounded:
                return x.runs[run].clone() if x.is_written else x.runs[run]
            if x.is_written or x.runs[0] is not x.runs[1]:
                tensor = x.runs[run].to(wide(x.dtype), copy=x.is_written)
            elif (tensor := self._wide.get(x)) is None:
                tensor = self._wide[x] = x.runs[0].to(wide(x.dtype))
            return change(tensor, x) if change and (every or x is self._main()) else tensor

        while True:
            arguments = self._in_float64(map_leaves(given, dict(self.arguments)))
            try:
                found = schemas.produced(self.operator, arguments, self._ways[0](arguments))
                break
            except Exception:
                del self._ways[0]
                if not self._ways:
                    raise
        found = [*found, *[None] * len(self.outputs)]
        return [None if real is None else x for x, real in zip(found, self.outputs, strict=False)]

    def _in_float64(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """An operator without floating operands would work in the default dtype."""
        arguments |= {x: False for x in ("pin_memory", "half_to_float") if x in arguments}
        first = self.outputs[0]
        if self._floats or first is None or not (first.is_floating_point() or first.is_complex()):
            return arguments
        if "dtype" in arguments:
            return arguments | {"dtype": wide(first.dtype)}
        if torch.Tag.pointwise in self.operator.tags and "condition" not in arguments:
            return dict(map_leaves(lambda x: x.double() if torch.is_tensor(x) else x, arguments))
        return arguments

    def _ways_to_compute(self) -> Iterator[Callable[[Mapping[str, Any]], Any]]:
        """The host may lack a kernel in float64, and a backend's is not to be trusted."""
        operator = self.operator
        if self.reference:
            yield partial(self._by_reference, self.reference)
            return
        if operator.namespace not in ("aten", "prims"):
            raise XrefError("it is a custom operator, and has been given no reference")
        definition = DEFINITIONS.get(self._name)
        if definition and self._name == "native_dropout":
            yield lambda given: definition(operator, given, [x.cpu() for x in self.result])
        if self._name in FUSED_ATTENTIONS:
            yield partial(_attention, self._name)
        if self._name == "_grouped_mm":
            yield _grouped_product
        parts = decomposition_of(operator)
        if parts and f"{operator.name().replace('::', '/')}/CPU" in torch.library._impls:
            yield partial(_by_position, operator, parts)
        yield partial(call_of, operator)
        if definition:
            yield lambda given: definition(operator, given, self.result)
        if parts:
            yield partial(_by_position, operator, parts)

    def _by_reference(self, reference: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        """It returns the operator's results, and then what that writes."""
        with _InFloat64():
            return tensors_in([_by_position(self.operator, reference, arguments)])


class _InFloat64(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A reference's casts are roundings that the exact answer skips."""

    _CASTS = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def widened(x: Any) -> Any:
            is_narrow = isinstance(x, torch.dtype) and x.is_floating_point and x.itemsize > 1
            return torch.float64 if is_narrow else x

        args, kwargs = map_leaves(widened, (args, kwargs or {}))
        return (torch.Tensor.double if function in self._CASTS else function)(*args, **kwargs)


def _by_position(operator: Any, function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    parameters = operator._schema.arguments
    args = [given[x.name] for x in parameters if not x.kwarg_only]
    return function(*args, **{x.name: given[x.name] for x in parameters if x.kwarg_only})


def _attention(name: str, given: Mapping[str, Any]) -> Any:
    """Each device has operators of its own for it."""
    query, mask = given["query"], given.get("attn_mask", given.get("attn_bias"))
    groups = query.shape[-3] // given["key"].shape[-3]
    key, value = (given[x].repeat_interleave(groups, -3) for x in ("key", "value"))
    if given["is_causal"]:
        rows, columns = query.shape[-2], key.shape[-2]
        shift = (columns - rows) * (name == "_scaled_dot_product_flash_attention")
        hidden = query.new_full((rows, columns), -inf).triu(shift + 1)
        mask = hidden if mask is None else hidden + mask
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=given["scale"])


def _grouped_product(given: Mapping[str, Any]) -> Any:
    """Each expert's rows times its weight. Rows past the last offset are unspecified."""
    rows, weights, ends = given["self"], given["mat2"], given["offs"].tolist()
    if (rows.ndim, weights.ndim) != (2, 3) or given["bias"] is not None or ends[-1] < len(rows):
        raise XrefError("xref follows it only where the experts share all the rows")
    parts = zip(rows.tensor_split(ends[:-1]), weights, strict=True)
    return torch.cat([part @ weight for part, weight in parts])


def _operands(nest: Any) -> list[Operand]:
    found: list[Operand] = []
    map_leaves(lambda x: found.append(x) if isinstance(x, Operand) else None, dict(nest))
    return found
