"""Rows as TTK would pass them to a golden, and what the catalogue makes of such a call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xref.base import dtypes
from xref.base.arrays import Array
from xref.engine.golden.calling import Parameters, arrays_in
from xref.engine.golden.script import PLAIN, Golden
from xref.errors import Unmapped, XrefError
from xref.spec.signature import REQUIRED
from xref.ttk import layouts
from xref.ttk.audit import made_rows
from xref.ttk.audit.apis import Api, key_of
from xref.ttk.audit.conventions import CONTEXT_NAMES
from xref.ttk.audit.registration import Level
from xref.ttk.audit.support import Support, support_of
from xref.ttk.call import Call, check_remarks
from xref.ttk.context import each_tensor, tensors_in
from xref.ttk.data import key_for, row_call, stray_attributes, values_for, visible_attributes
from xref.ttk.declared import declared_dtypes, out_dtype_for
from xref.ttk.kernel import Kernel
from xref.ttk.row import Row, RowTensor

MOST_JUDGED = 20_000  # elements in a tensor
_MOST_RUN, _MOST_RUN_ONCE = 200_000, 3_000_000
_MOST_ROWS = 8
_EDGES = {"about 300": (280, 320), "about 16": (12, 20)}  # their squares and exps overflow float16
_MOST_EDGED_INPUTS = 5


@dataclass(frozen=True)
class RowCall:
    row: Row
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    context: Mapping[str, Any]
    place: str
    is_own: bool = False  # its table has just this row, so that it must be answered
    for_sibling: "RowCall | None" = None  # the same call at the kernel's level

    @property
    def dtypes(self) -> list[str]:
        given = [tensor.dtype for tensor in tensors_in(self.row.inputs) if tensor]
        return sorted(given, key=lambda dtype: dtype not in dtypes.INEXACT)

    @property
    def formats(self) -> set[str]:
        return {tensor.format for tensor in tensors_in(self.row.inputs) if tensor}


class Rows:
    """A golden's rows. Each choice is a list of guesses, of which the first that runs counts."""

    def __init__(self, golden: Golden, support: Support, parameters: Parameters) -> None:
        self._golden, self._support = golden, support
        self.api = None
        if golden.level in (Level.ACLNN, Level.E2E):
            self.api = Api(golden.name, support.header, parameters)
        self._own_names = [p.name for p in parameters or () if p.is_positional]
        self.input_names = list(support.definition.inputs) if support.definition else []
        if self.api:
            self.input_names = [p.name for p in self.api.parameters(()) if p.kind == "input"]
        self.input_names = self.input_names or self._own_names

    def choices(
        self, asked: Sequence[str] | None, is_thorough: bool
    ) -> Iterator[Iterator[RowCall]]:
        """Unless `is_thorough`, only rows as they stand."""
        golden, definition = self._golden, self._support.definition
        rows = _varied([row for row in self._support.rows if _is_wanted(row, asked)])
        if golden.level == PLAIN:
            return
        small = [row for row in rows if row.elements <= _MOST_RUN]
        for row in small or [row for row in rows if row.elements <= _MOST_RUN_ONCE][:1]:
            yield self._calls([row], "", is_own=True)
        if not is_thorough:
            return
        for row in (row for row in rows if row.elements > MOST_JUDGED):
            yield self._calls(made_rows.scaled_down(row, MOST_JUDGED), "scaled down from")
        if definition and not self._support.rows:
            for guesses in made_rows.from_definition(golden.name, golden.file, definition):
                yield self._calls((row for row in guesses if _is_wanted(row, asked)), "")
        if golden.sibling:
            theirs = Rows(golden.sibling, support_of(golden.sibling), None)
            for calls in theirs.choices(asked, is_thorough):
                yield (own for call in calls if (own := self._borrowed(call, theirs)))

    def edges(self, call: RowCall) -> Iterator[RowCall]:
        """A call in float16 with other values, and with a long axis."""
        arrays = arrays_in(call.inputs)
        largest = max((array.size for array in arrays), default=0)
        halves = [x for x in arrays if x.dtype == np.float16 and x.size == largest]
        draw = np.random.default_rng(0)
        for target in halves[:_MOST_EDGED_INPUTS]:
            for label, ends in _EDGES.items():
                values = np.copysign(draw.uniform(*ends, target.shape), target).astype(np.float16)
                changed = {id(target): values}
                inputs = _each_array(call.inputs, lambda x: changed.get(id(x), x))  # noqa: B023
                number = [id(x) for x in arrays].index(id(target))
                place = f"{call.place}, with values of {label} in input {number}"
                yield replace(call, inputs=inputs, place=place, is_own=False, for_sibling=None)
        if halves and not call.for_sibling:
            for row in made_rows.lengthened(call.row, MOST_JUDGED):
                positive = each_tensor(row.inputs, _positive)
                yield from self._calls([replace(row, inputs=positive)], "lengthened from")

    def arranged(self, call: RowCall) -> tuple[list[Any], dict[str, Any]]:
        if not self.api:
            return list(call.inputs), {**call.context, **call.attrs}
        return self.api.arranged(call.row.name, call.inputs, call.row.outputs, call.attrs)

    def takes_torch(self, call: RowCall) -> bool:
        return bool(self.api) and {*call.dtypes}.isdisjoint(dtypes.RARE)

    def exact(self, call: RowCall, kernels: Sequence[Kernel]) -> Call:
        """Raises `XrefError` or `Invalid` if no entry has an answer for it."""
        for kernel in kernels[:-1]:
            with suppress(XrefError):
                return self._exact(call, kernel)
        return self._exact(call, kernels[-1])

    def _exact(self, call: RowCall, kernel: Kernel) -> Call:
        attrs = self.api.read(kernel, call.attrs) if self.api else call.attrs
        if stray_attributes(kernel, attrs):
            raise Unmapped("the row has an attribute that xref does not know")
        values, tensors = values_for(kernel, attrs), tensors_in(call.row.inputs)
        stated = iter(filter(None, tensors))
        formats = [(layouts.logical_format(t), None) for t in tensors if t]
        layouts.check_layouts(kernel, values, formats)
        inputs = call.inputs
        if any(map(layouts.is_tiled, call.formats)):
            inputs = _each_array(inputs, lambda x: layouts.logical(x, next(stated)))
        declared = declared_dtypes(call.row)
        exact = Call(kernel, tuple(inputs), values, next(iter(declared), None))
        check_remarks(kernel, exact.problem)
        if not exact.problem.attrs.get("dtype"):
            data = [array.dtype.name for array in exact.problem.data()]
            exact = replace(exact, out_dtype=out_dtype_for(kernel.operator, kernel, data, declared))
        kernel.check_output_dtypes(declared, exact.expectation.outputs)
        return exact

    def _calls(self, rows: Any, how: str, is_own: bool = False) -> Iterator[RowCall]:
        for row in rows:
            try:
                inputs, keywords = row_call(row, () if self.api else self._names_in(row))
                inputs = self._zero_padded(row, inputs)
            except (XrefError, OSError):  # its data cannot be made
                continue
            attrs = {key: value for key, value in keywords.items() if key not in CONTEXT_NAMES}
            place = f"{how or 'on'} the row {row.name} of {row.file.name}, line {row.line}"
            if not row.line:
                place = f"{how or 'on'} a row made from its definition"
            if not is_own:
                shapes = (str(list(array.shape)) for array in arrays_in(inputs))
                place += f": {' '.join(shapes)}"
            context = {key: keywords[key] for key in CONTEXT_NAMES}
            call = RowCall(row, inputs, attrs, context, place)
            yield replace(call, is_own=is_own and self._is_passed_as_by_ttk(call))

    def _is_passed_as_by_ttk(self, call: RowCall) -> bool:
        """TTK draws an API's scalars, and has its own ways with its tiled and packed tensors."""
        if not self.api:
            return call.row.dialect == "kernel" and "uint1" not in call.dtypes
        scalars = [p.name for p in self._support.header or () if p.kind == "scalar"]
        is_plain = {*call.dtypes}.isdisjoint((*dtypes.RARE, *dtypes.SMALL_FLOATS))
        is_stated = call.row.scalars <= len(call.attrs) and {*scalars} <= {*call.attrs}
        return is_plain and is_stated and not any(map(layouts.is_tiled, call.formats))

    def _names_in(self, row: Row) -> list[str]:
        """Each input's name, as the row's attributes spell it."""
        attrs, names = visible_attributes(row), [*self._own_names]
        for number, name in enumerate(self.input_names):
            if number >= len(names) or key_for(name, attrs):
                names[number : number + 1] = [name]
        return names

    def _zero_padded(self, row: Row, inputs: list[Any]) -> list[Any]:
        tensors = list(filter(None, tensors_in(row.inputs)))
        if self.api or len(tensors) != len(arrays_in(inputs)):
            return inputs
        stated = iter(tensors)
        return _each_array(inputs, lambda array: layouts.zero_padded(array, next(stated)))

    def _borrowed(self, call: RowCall, theirs: "Rows") -> RowCall | None:
        """A kernel's call as this function's, if it has a place for each part."""
        assert self.api
        definition = theirs._support.definition
        defaults = definition.attributes if definition else {}
        parameters = self.api.parameters([*defaults, *call.attrs])
        keys = {key_of(parameter.name) for parameter in parameters}
        stated = {**{k: v for k, v in defaults.items() if v is not REQUIRED}, **call.attrs}
        attrs = {name: value for name, value in stated.items() if key_of(name) in keys}
        names = [key_of(p.name) for p in parameters if p.kind == "input"]
        order = [*map(key_of, theirs.input_names)] or [*map(str, range(len(call.inputs)))]
        if not {*names} <= {*order}:
            names = order[: len(names)]
        places = [order.index(name) for name in names]
        is_lost = any(x is not None and n not in places for n, x in enumerate(call.inputs))
        if is_lost or any(k not in attrs and v != defaults.get(k) for k, v in stated.items()):
            return None
        inputs, tensors = (
            [side[n] if n < len(side) else None for n in places]
            for side in (call.inputs, call.row.inputs)
        )
        first = next(filter(None, tensors_in(tensors)), RowTensor((1,), ""))
        outputs = each_tensor(
            call.row.outputs, lambda t: t if t.shape_is_known else replace(t, shape=first.shape)
        )
        row = replace(call.row, inputs=tuple(tensors), outputs=outputs)
        return RowCall(row, inputs, attrs, {}, call.place, for_sibling=call)


def with_inputs(call: RowCall, inputs: Sequence[Any]) -> RowCall:
    """The call, and its sibling's, with the inputs that an input function has made."""
    if theirs := call.for_sibling:
        made = dict(zip(map(id, call.inputs), inputs, strict=True))
        theirs = replace(theirs, inputs=[made.get(id(x), x) for x in theirs.inputs])
    return replace(call, inputs=inputs, for_sibling=theirs)


def logical_outputs(call: RowCall, outputs: Sequence[Array]) -> list[Array]:
    """Raises `Unmapped` if a tiled one is not as its row declares it."""
    stated = [*tensors_in(call.row.outputs), *[None] * len(outputs)]
    return [layouts.logical(x, t) if t else x for x, t in zip(outputs, stated, strict=False)]


def _each_array(inputs: Sequence[Any], change: Any) -> list[Any]:
    return [list(x) if isinstance(x, tuple) else x for x in each_tensor(inputs, change)]


def _positive(tensor: RowTensor) -> RowTensor:
    return replace(tensor, range=(0.5, 1)) if tensor.dtype == "float16" else tensor


def _is_wanted(row: Row, asked: Sequence[str] | None) -> bool:
    return asked is None or any(t and t.dtype in asked for t in tensors_in(row.inputs)[:1])


def _varied(rows: Sequence[Row]) -> list[Row]:
    """The smallest rows that bring a new combination of dtypes, a new layout or a new option."""

    def options(row: Row) -> set[object]:
        tensors = tensors_in(row.inputs)
        flags = {(k, v) for k, v in row.attrs.items() if isinstance(v, bool | str)}
        return {*flags, *(t.format for t in tensors if t), tuple(map(bool, row.inputs))}

    def of_dtypes(row: Row) -> set[object]:
        return {tuple(dict.fromkeys(t.dtype for t in tensors_in(row.inputs) if t))}

    def is_trivial(row: Row) -> bool:
        sizes = [tensor.size for tensor in tensors_in(row.inputs) if tensor]
        return max(sizes, default=0) < 8 or 0 in sizes

    ordered = sorted(rows, key=lambda row: (is_trivial(row), row.elements))
    chosen: list[Row] = []
    seen: set[object] = set()
    for traits, most in ((of_dtypes, _MOST_ROWS - 3), (options, _MOST_ROWS)):
        for row in ordered:
            if len(chosen) < most and not traits(row) <= seen:
                chosen.append(row)
                seen |= of_dtypes(row) | options(row)
    others = [row for row in sorted(rows, key=lambda row: row.elements) if row not in chosen]
    return sorted(chosen + others[: max(_MOST_ROWS - 2 - len(chosen), 1)], key=ordered.index)
